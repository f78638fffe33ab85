#include "formats/tensorflow/graph/node_types.h"

#include "formats/protobuf/message.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/constants.h"
#include "formats/tensorflow/types.h"

/* Up to this version a placeholder's empty shape meant "any", not "scalar". */
#define LAST_PRODUCER_WITHOUT_SCALARS 21

/* Each takes a pass over the nodes. */
#define MOST_TENSORS_TYPED 200

uint32_t node_dtype(const struct graph_node *node, struct reader *reader)
{
    static const char *const comparisons[] = {"Equal", "Greater", "InTopK",  "IsFinite", "IsInf",
                                              "IsNan", "Less",    "Logical", "NotEqual", NULL};
    static const char *const attributes[] = {"dtype", "output_type", "out_type", "DstT",
                                             "Tout",  "Tparams",     "T"};
    struct span op = node->op->name;
    if (span_starts_with_any(op, comparisons) || span_is(op, "All") || span_is(op, "Any"))
        return DTYPE_BOOL;
    if (span_is(op, "AsString"))
        return DTYPE_STRING;
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        uint32_t dtype =
            dtype_from_tf(wire_find_varint(node_attribute(node, attributes[i], reader), ATTR_TYPE));
        bool gives_indices = span_starts_with(op, "ArgM") || span_is(op, "Where");
        if (dtype)
            return gives_indices && strcmp(attributes[i], "T") == 0 ? DTYPE_INT64 : dtype;
    }
    return DTYPE_INVALID;
}

struct shape node_shape(const struct graph_nodes *nodes, const struct graph_node *node,
                        struct reader *reader, struct arena *arena)
{
    static const char *const variables[] = {"VarHandleOp", "Variable", "VariableV2", NULL};
    struct shape shape = SHAPE_UNKNOWN;
    struct wire message;
    struct wire declared = node_attribute(node, "shape", reader);
    if ((node_is_placeholder(node) || span_among(node->op->name, variables)) &&
        wire_next_body(&declared, ATTR_SHAPE, &message)) {
        uint64_t producer = nodes->producer;
        shape_from_wire(&shape, message, arena);
        if (shape.rank == 0 && producer && producer <= LAST_PRODUCER_WITHOUT_SCALARS)
            shape = SHAPE_UNKNOWN;
    } else if (span_is(node->op->name, "Const")) {
        shape_from_wire(&shape, wire_find(constant_value(node, reader), TENSOR_SHAPE), arena);
    }
    struct wire inferred = wire_find(node_attribute(node, "_output_shapes", reader), ATTR_LIST);
    if (shape.rank == RANK_UNKNOWN && !span_is(node->op->name, "VarHandleOp") &&
        wire_next_body(&inferred, ATTR_SHAPE, &message))
        shape_from_wire(&shape, message, arena);
    return shape;
}

static void type_tensor(const struct graph_nodes *nodes, struct signature_tensor *tensor,
                        struct reader *reader, struct arena *arena)
{
    /* The attributes tell of a node's first output. */
    struct span name = node_of_input(tensor->name);
    if (name.size != tensor->name.size && !span_ends_with(tensor->name, ":0"))
        return;
    for (size_t i = 0; i < nodes->main_count; i++) {
        if (span_equal(nodes->nodes[i].name, name)) {
            tensor->dtype = node_dtype(&nodes->nodes[i], reader);
            tensor->shape = node_shape(nodes, &nodes->nodes[i], reader, arena);
            return;
        }
    }
}

bool type_signatures_from_nodes(const struct meta_graph *graph, struct arena *arena,
                                struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes(graph, error);
    if (!nodes)
        return error_is_permanent(error);
    AUTO(reader_free) struct reader reader = reader_on(nodes->source, error);
    size_t left = MOST_TENSORS_TYPED;
    for (size_t n = 0; n < 2 * graph->signature_count; n++) {
        const struct signature *signature = &graph->signatures[n / 2];
        for (size_t i = 0; i < signature->sides[n % 2].count && left; i++, left--)
            type_tensor(nodes, &signature->sides[n % 2].tensors[i], &reader, arena);
    }
    return !reader.failed || error_is_permanent(error);
}
