/* What the files of this folder share. */
#pragma once

#include "formats/tflite/flatbuffer.h"
#include "formats/tflite/schema.h"
#include "model/graph/dialect.h"
#include "model/graph/listed_graph.h"
#include "model/part_cache.h"
#include "tensor/tensor_list.h"

/* A listed node's own. */
struct tflite_node {
    bool is_custom;
    bool is_unknown;   /* built into a later TFLite */
    bool gives_floats; /* these two are unset if it only converts its input */
    uint32_t quantized_dtype;
};

/* A tensor of a subgraph, which may or may not have data. */
struct tflite_tensor {
    struct flat_table table;
    struct span name;
    struct span key;    /* empty if it has no data */
    struct region data; /* unless that is in another file */
    uint32_t dtype;
    bool is_quantized;
    bool is_damaged;
    bool needs_number; /* its name alone will not do for a key */
};

struct tflite_subgraph {
    struct flat_table table;
    struct tflite_tensor *tensors;
    size_t tensor_count;
};

struct tflite_constant {
    struct span key;
    uint32_t subgraph;
    uint32_t index;
};

/* The listed graph's own: where each of the model's tensors lies among those of the subgraphs. */
struct tflite_constants {
    const struct tflite_constant *items;
    size_t count;
};

/* The links' own, one for each subgraph. */
struct tflite_edges {
    struct edge *of_tensor;
    size_t count;
};

static inline struct flat_table tflite_subgraph_at(struct flatbuffer *buffer, size_t number)
{
    return flat_table_at(flat_tables(flat_root(buffer), MODEL_SUBGRAPHS), number);
}

/* A buffer in another file. */
struct external {
    int32_t id;
    struct flat_table table;
};

/* Lasts while a model is being opened. A failure is left in the buffer. */
struct tflite_parser {
    struct model *model;
    struct flatbuffer *buffer;
    struct error *error;
    struct flat_table root;
    struct tflite_subgraph *subgraphs;
    size_t subgraph_count;
    struct external *externals; /* by id */
    size_t external_count;
    struct tflite_constants *constants;
    struct tensor_list list;
    struct part_cache parts;
    struct arena scratch;
};

/* The tensor with that index, or else NULL. */
static inline struct tflite_tensor *subgraph_tensor(const struct tflite_subgraph *subgraph,
                                                    int32_t index)
{
    return index >= 0 && (size_t)index < subgraph->tensor_count ? &subgraph->tensors[index] : NULL;
}

/* A zeroed array that fails the buffer if memory runs out. */
static inline void *parser_array(struct tflite_parser *parser, struct arena *arena, size_t count,
                                 size_t size)
{
    void *array = parser->buffer->failed ? NULL : arena_array(arena, count, size, parser->error);
    return flatbuffer_require(parser->buffer, array) ? array : NULL;
}

/* subgraphs.c: names every tensor, and gives a key to each that has data. */
bool tflite_read_subgraphs(struct tflite_parser *parser);
struct shape tflite_shape(struct tflite_parser *parser, struct flat_vector dims);

/* Where an entry of the model's buffers is said to lie. */
struct region tflite_buffer(struct flat_table root, size_t index);

/* constants.c: fills the model's tensors. */
bool tflite_list_constants(struct tflite_parser *parser);

/* sparsity.c: the levels of a sparse tensor over its values. */
bool tflite_store_sparsely(struct tflite_parser *parser, struct tensor *tensor,
                           struct flat_table sparsity, const struct tensor *values);

/* scales.c. NULL if it has none, or one that smfs cannot follow. Given a subgraph, it may be in
 * blocks, and is then complete only after tflite_link_blocks. */
const struct quantization *tflite_quantization(struct tflite_parser *parser,
                                               const struct tflite_subgraph *subgraph,
                                               const struct tflite_tensor *tensor,
                                               struct shape shape);
bool tflite_is_quantized(struct flat_table tensor, uint32_t dtype);
void tflite_link_blocks(struct tflite_parser *parser, struct tensor *tensor);
void tflite_leave_undecoded(struct tflite_parser *parser, struct tensor *tensor);

/* graph.c: the ops, endpoints and signatures. */
bool tflite_read_graph(struct tflite_parser *parser, struct listed_graph *graph);

/* link.c: as a listed graph's `link`. */
void *tflite_link(const void *subject, struct arena *arena, struct error *error);

/* operations.c */
extern const struct op_rule tflite_op_rules[];
extern const struct graph_dialect tflite_dialect;
extern const struct graph_op
    tflite_state; /* stands for a tensor that no op or input gives a value */

/* metadata.c and summary.c, for the format. Its `own` is its listed graph. */
json_t *tflite_metadata(const struct model *model, struct error *error);
bool tflite_describe(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error);
bool tflite_check(const struct model *model, struct problems *problems, struct error *error);
