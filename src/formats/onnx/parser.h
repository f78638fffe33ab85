/* What the files of this folder share. */
#pragma once

#include "formats/onnx/fields.h"
#include "formats/protobuf/wire.h"
#include "model/listed_graph.h"
#include "model/part_cache.h"
#include "tensor/tensor_list.h"

/* A listed node's own: the attributes that bear on quantization. */
struct onnx_node {
    int64_t axis;
    uint64_t block_size;
    bool has_axis;
    bool transposes_weight;
    bool has_factors;  /* alpha or beta, other than 1 */
    bool has_weights;  /* in its attributes, as the trees and linear models of ai.onnx.ml do */
    bool is_call;      /* of one of the model's functions */
    bool is_extension; /* of a domain that is not ONNX's, and no call */
};

/* The model's own. */
struct onnx_model {
    struct listed_graph *graph;
    struct tensor_set nested; /* the constants of subgraphs, functions and attributes */
    struct buffer defined;    /* the names of values that no node computes */
    struct buffer roles;      /* a struct onnx_role for each tensor that its use tells of */
};

struct onnx_role {
    size_t tensor;
    enum role role;
};

/* Lasts while a model is being opened. A failure is left in the reader. */
struct onnx_parser {
    struct model *model;
    struct onnx_model *own;
    struct reader reader;
    struct tensor_list main;
    struct tensor_list nested;
    struct part_cache parts;
    struct buffer bodies;       /* graphs and functions, in the order that they are read */
    struct buffer ports[2];     /* the main graph's inputs and outputs */
    const struct fault *damage; /* the first that was passed over */
};

/* As wire_next, but a field that the end of the file cuts short comes as far as it goes. */
bool onnx_next(struct wire *message, struct field *field);

static inline bool field_is_cut(const struct field *field)
{
    return field_type(field) == WIRE_BYTES && field->value > wire_size(field->body);
}

/* Notes any damage that the reader has met, and lets it go on. False after any other failure. */
bool onnx_recover(struct onnx_parser *parser);

/* tensors.c. The key is the scope and the name, which if empty is taken from the message. */
void onnx_add_tensor(struct onnx_parser *parser, struct tensor_list *list, struct span scope,
                     struct span name, const struct field *message, bool is_sparse);
/* An attribute's list of floats, unless it has none, as one of the nested constants. */
void onnx_add_floats(struct onnx_parser *parser, struct span key, struct wire attribute);
uint32_t onnx_dtype(uint64_t type);

/* typed_values.c: the numbers in one repeated field of a tensor, as a source of raw bytes. */
struct typed_values {
    struct region message;
    uint32_t field;
    enum wire_type type;
    size_t width; /* of each, in the result */
    uint64_t count;
};

const struct source *onnx_typed_source(struct tensor_list *list, struct span key,
                                       struct typed_values values, struct error *error);

/* graph.c: reads the graph, its subgraphs and the functions of the model. */
bool onnx_read_bodies(struct onnx_parser *parser, struct wire model);

/* The constant that a name means within a body, which sees those of the graphs around it. */
const struct tensor *onnx_constant(const struct onnx_parser *parser, uint32_t body,
                                   struct span name);

/* ports.c: notes an input or output of the main graph, and later makes them its signature. */
void onnx_add_port(struct onnx_parser *parser, enum side side, struct wire value);
bool onnx_add_signature(struct onnx_parser *parser);

/* scales.c: finds what the graph says of quantization. */
bool onnx_find_scales(struct onnx_parser *parser);

/* summary.c, for the format. */
json_t *onnx_metadata(const struct model *model, struct error *error);
bool onnx_describe(const struct model *model, fact_visitor *visit, void *context,
                   struct error *error);
bool onnx_check(const struct model *model, struct problems *problems, struct error *error);
