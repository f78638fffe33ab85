#include "model/constants.h"

#include "base/limits.h"
#include "format/fields.h"
#include "format/message.h"
#include "model/tensor_list.h"

struct wire constant_value(const struct graph_node *node, struct reader *reader)
{
    return wire_find(node_attribute(node, "value", reader), ATTR_TENSOR);
}

static bool add_constant(struct tensor_list *list, const struct graph_node *node,
                         uint64_t *repeated_strings, struct reader *reader)
{
    struct error *error = reader->error;
    struct wire proto = constant_value(node, reader);
    uint32_t dtype = (uint32_t)wire_find_varint(proto, TENSOR_DTYPE);
    struct shape shape;
    const struct fault *fault = NULL;
    if (!shape_from_wire(&shape, wire_find(proto, TENSOR_SHAPE), list->arena)) {
        if (!(fault = arena_fault(list->arena, error)))
            return false;
        reader->failed = false;
    }
    struct tensor *tensor = tensor_list_add(list, node->name, dtype, shape, reader);
    struct piece *piece = tensor ? ARENA_NEW(list->arena, struct piece, 1, error) : NULL;
    if (!piece)
        return false;
    *piece = (struct piece){.shard = list->set->shards,
                            .elements = tensor->elements,
                            .offset = proto.at,
                            .size = wire_size(proto)};
    tensor->pieces = piece;
    tensor->piece_count = 1;
    if (fault)
        tensor->fault = fault;
    /* Unlike numbers, repeated strings cost time before they are read: their text is measured. */
    uint64_t repeats = 0;
    bool is_filled = !tensor->element_size && tensor->elements > piece->size;
    if (is_filled && (!multiply_fits(tensor->elements, 1 + piece->size / 64, &repeats) ||
                      repeats > LIMIT_FILLED_STRING_BYTES - *repeated_strings))
        return tensor_list_condemn(list, tensor, ERROR_LIMIT,
                                   "repeats one string past the limit; see LIMITS in smfs(1)",
                                   error);
    *repeated_strings += repeats;
    return true;
}

/* Names should be unique, but a file may say otherwise. */
static int constant_order(const void *a, const void *b)
{
    const struct tensor *first = a;
    const struct tensor *second = b;
    int order = span_compare(first->key, second->key);
    return order ? order : ORDER(first->pieces->offset, second->pieces->offset);
}

static void *build_constants(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    const struct graph_nodes *nodes = graph_nodes(graph, error);
    struct tensor_set *set = nodes ? ARENA_NEW(arena, struct tensor_set, 1, error) : NULL;
    struct shard *shard = set ? ARENA_NEW(arena, struct shard, 1, error) : NULL;
    if (!shard)
        return NULL;
    shard->source = nodes->source;
    *set = (struct tensor_set){.memo = graph->memo,
                               .path = nodes->source->path,
                               .origin = ORIGIN_GRAPH,
                               .incomplete = nodes->fault,
                               .shards = shard,
                               .shard_count = 1};

    AUTO(tensor_list_free) struct tensor_list list = {.set = set, .arena = arena};
    AUTO(reader_free) struct reader reader = reader_on(nodes->source, error);
    uint64_t repeated_strings = 0;
    for (size_t i = 0; i < nodes->main_count; i++)
        if (span_is(nodes->nodes[i].op->name, "Const") &&
            !add_constant(&list, &nodes->nodes[i], &repeated_strings, &reader))
            return NULL;
    sort_items(list.tensors.data, BUFFER_COUNT(&list.tensors, struct tensor), sizeof(struct tensor),
               constant_order);
    return tensor_list_finish(&list, error) ? set : NULL;
}

const struct tensor_set *graph_constants(const struct meta_graph *graph, struct error *error)
{
    return memo_get(graph->memo, build_constants, graph, error);
}
