#include "formats/tensorflow/graph/constants.h"

#include "base/escape.h"
#include "base/limits.h"
#include "formats/protobuf/message.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/piece_storage.h"
#include "formats/tensorflow/types.h"

#include <inttypes.h>

struct wire constant_value(const struct graph_node *node, struct reader *reader)
{
    return wire_find(node_attribute(node, "value", reader), ATTR_TENSOR);
}

bool constant_is_whole(const struct meta_graph *graph, const struct graph_node *node,
                       struct reader *reader)
{
    const struct text_flaws *flaws = &tf_graph_of(graph)->flaws;
    if (!flaws->count)
        return true;
    struct wire value = node_attribute(node, "value", reader);
    const struct text_flaw *flaw =
        text_flaw_within(flaws, wire_region(wire_size(value) ? value : node_message(node, reader)));
    return !flaw ||
           fail(reader->error, ERROR_UNSUPPORTED,
                "%s, line %" PRIu64 ": the constant %s has %s%s; mend that line, or update "
                "smfs if it is from a later TensorFlow",
                reader->source->path, flaw->line, show(node->name).text, flaw->what, flaw->name);
}

static bool find_values(const struct piece *piece, struct elements *elements, struct arena *arena,
                        struct error *error)
{
    const struct tensor *tensor = piece->tensor;
    struct region proto = {piece->shard->source, piece->offset, piece->size};
    if (!elements_in_proto(elements, proto, tensor_dtype(tensor), piece->elements, arena, error))
        return false;
    uint64_t added;
    if (!tensor->element_size &&
        (!multiply_fits(piece->elements - elements->count, elements->last_size + 1, &added) ||
         added > LIMIT_FILLED_STRING_BYTES))
        return fail(error, ERROR_LIMIT,
                    "%s: the constant %s repeats one string past the limit; see LIMITS in smfs(1)",
                    tensor->set->path, show(tensor->key).text);
    return true;
}

static uint64_t cost_of_piece(const struct piece *piece)
{
    return piece->size;
}

static const struct piece_kind constant_kind = {proto_piece_open, proto_piece_read,
                                                proto_piece_verify, cost_of_piece,
                                                .find_values = find_values};

static bool add_constant(struct tensor_list *list, const struct meta_graph *graph,
                         const struct shard *shard, const struct graph_node *node,
                         uint64_t *repeated_strings, struct reader *reader)
{
    struct error *error = reader->error;
    struct wire proto = constant_value(node, reader);
    uint32_t dtype = dtype_from_tf(wire_find_varint(proto, TENSOR_DTYPE));
    struct shape shape = SHAPE_UNKNOWN;
    const struct fault *fault = NULL;
    if (!shape_from_wire(&shape, wire_find(proto, TENSOR_SHAPE), list->arena) ||
        !constant_is_whole(graph, node, reader)) {
        if (!(fault = arena_fault(list->arena, error)))
            return false;
        reader->failed = false;
    }
    struct tensor *tensor = pieces_add_tensor(list, node->name, dtype, shape, 1, reader);
    if (!tensor || !reject_unknown_dtype(list, tensor, error))
        return false;
    struct piece *piece = pieces_of(tensor);
    *piece = (struct piece){
        .shard = shard, .elements = tensor->elements, .offset = proto.at, .size = wire_size(proto)};
    if (fault)
        tensor->fault = fault;
    if (dtype_is_for_quantizing(dtype)) /* its range is in other constants */
        tensor->undecoded = UNDECODED_SCALES_BESIDE;
    /* Unlike numbers, repeated strings cost time before they are read: their text is measured. */
    uint64_t repeats = 0;
    bool is_filled = !tensor->element_size && tensor->elements > piece->size;
    if (is_filled && (!multiply_fits(tensor->elements, 1 + piece->size / 64, &repeats) ||
                      repeats > LIMIT_FILLED_STRING_BYTES - *repeated_strings))
        return tensor_list_reject(list, tensor, ERROR_LIMIT,
                                  "repeats one string past the limit; see LIMITS in smfs(1)",
                                  error);
    *repeated_strings += repeats;
    return true;
}

static void *build_constants(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    const struct graph_nodes *nodes = graph_nodes(graph, error);
    struct tensor_set *set = nodes ? ARENA_NEW(arena, struct tensor_set, 1, error) : NULL;
    struct shard *shard = set ? ARENA_NEW(arena, struct shard, 1, error) : NULL;
    if (!shard)
        return NULL;
    *shard = (struct shard){&constant_kind, nodes->source};
    *set = (struct tensor_set){
        .memo = graph->memo, .path = nodes->source->path, .incomplete = nodes->fault};

    AUTO(tensor_list_free) struct tensor_list list = {.set = set, .arena = arena};
    AUTO(reader_free) struct reader reader = reader_on(nodes->source, error);
    uint64_t repeated_strings = 0;
    for (size_t i = 0; i < nodes->main_count; i++)
        if (span_is(nodes->nodes[i].op->name, "Const") &&
            !add_constant(&list, graph, shard, &nodes->nodes[i], &repeated_strings, &reader))
            return NULL;
    return pieces_finish(&list, error) ? set : NULL;
}

const struct tensor_set *graph_constants(const struct meta_graph *graph, struct error *error)
{
    return memo_get(graph->memo, build_constants, graph, error);
}
