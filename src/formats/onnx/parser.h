/* What the files of this folder share. */
#pragma once

#include "formats/onnx/fields.h"
#include "formats/protobuf/wire.h"
#include "model/graph/dialect.h"
#include "model/graph/listed_graph.h"
#include "model/part_cache.h"
#include "tensor/tensor_list.h"

/* A listed node's own: where it lies, and the attributes that bear on quantization. */
struct onnx_node {
    uint64_t offset;
    uint64_t size;
    uint32_t first_subgraph; /* the number of its body */
    uint32_t subgraph_count;
    int64_t axis;
    uint64_t block_size;
    bool has_axis;
    bool transposes_weight;
    bool has_factors;  /* alpha or beta, other than 1 */
    bool has_weights;  /* in its attributes, as the trees and linear models of ai.onnx.ml do */
    bool is_call;      /* of one of the model's functions */
    bool is_extension; /* of a domain that is not ONNX's, and no call */
};

static inline struct wire onnx_node_message(const struct onnx_node *node, struct reader *reader)
{
    return wire_on(reader, (struct region){.offset = node->offset, .size = node->size});
}

/* The main graph, a function or a subgraph. */
struct onnx_body {
    struct span name; /* empty for the main graph */
    struct region region;
    uint64_t ports_offset; /* of the main graph's first input or output, mostly after its weights */
    bool is_function;
    uint32_t parent; /* the number of the body that a subgraph lies in */
    unsigned depth;
};

/* The model's own. */
struct onnx_model {
    struct listed_graph *graph;
    struct onnx_body main;
    struct buffer bodies;     /* the functions, then the subgraphs in the order that they are met */
    struct tensor_set nested; /* the constants of subgraphs, functions and attributes */
    struct buffer defined;    /* the names of values that no node computes */
    struct buffer roles;      /* a struct onnx_role for each tensor that its use tells of */
    struct buffer matrices;   /* of struct onnx_matrix */
};

static inline const struct onnx_model *onnx_model_of(const struct meta_graph *graph)
{
    return ((const struct listed_graph *)graph->own)->own;
}

static inline const struct onnx_body *onnx_body_at(const struct onnx_model *model, uint32_t number)
{
    return number ? &BUFFER_ITEMS(&model->bodies, struct onnx_body)[number - 1] : &model->main;
}

struct onnx_matrix {
    const struct tensor *packed;
    const struct tensor *unpacked;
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

/* Leaves the message and the count to the caller. */
struct typed_values onnx_field_of_type(uint32_t dtype);

const struct source *onnx_typed_source(struct tensor_list *list, struct span key,
                                       struct typed_values values, struct error *error);

/* graph.c: reads the graph, its subgraphs and the functions of the model. */
bool onnx_read_bodies(struct onnx_parser *parser, struct wire model);

/* The constant that a name means within a body, which sees those of the graphs around it. */
const struct tensor *onnx_constant(const struct onnx_model *model, uint32_t number,
                                   struct span name);

/* ports.c: notes an input or output of the main graph, and later makes them its signature. */
void onnx_add_port(struct onnx_parser *parser, enum side side, struct wire value);
bool onnx_add_signature(struct onnx_parser *parser);

/* scales.c: finds what the graph says of quantization. */
bool onnx_find_scales(struct onnx_parser *parser);

/* packed.c: notes the matrix that a MatMulNBits makes of its bytes, if smfs can tell. */
void onnx_unpack(struct onnx_parser *parser, const struct listed_node *node,
                 const struct tensor *packed, struct quantization found);
bool onnx_finish_unpacking(struct onnx_parser *parser);
const struct tensor *onnx_unpacked(const struct model *model, const struct tensor *tensor);

/* link.c: as a listed graph's `link`. */
void *onnx_link(const void *graph, struct arena *arena, struct error *error);

/* attributes.c: as a dialect's `print` and `print_heading`. */
void onnx_print_node(struct node_reader *nodes, const struct vertex *vertex, struct buffer *out);
void onnx_print_opsets(struct node_reader *nodes, struct buffer *out);

/* modules.c: as a dialect's `print_module`. */
void onnx_print_module(struct node_reader *nodes, const struct vertex *vertex, struct buffer *out);

/* operations.c. An attribute that is absent is 0. */
int64_t onnx_integer_named(struct wire node, const char *name);
extern const struct op_rule onnx_op_rules[];
extern const struct graph_dialect onnx_dialect;

/* summary.c, for the format. */
json_t *onnx_metadata(const struct model *model, struct error *error);
bool onnx_describe(const struct model *model, fact_visitor *visit, void *context,
                   struct error *error);
bool onnx_check(const struct model *model, struct problems *problems, struct error *error);
