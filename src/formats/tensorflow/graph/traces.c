#include "formats/tensorflow/graph/traces.h"

#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/meta_graph.h"

struct route_maker {
    struct reader reader;
    struct buffer feeds;
    struct buffer targets;
};

static void route_maker_free(struct route_maker *maker)
{
    reader_free(&maker->reader);
    buffer_free(&maker->feeds);
    buffer_free(&maker->targets);
}

static const struct trace *walk_route(const struct meta_graph *graph, struct route_maker *maker,
                                      struct arena *arena, struct error *error)
{
    if (maker->reader.failed || !buffer_ok(&maker->feeds, error) ||
        !buffer_ok(&maker->targets, error))
        return NULL;
    const struct links *links = graph_links(graph, error);
    struct route route = {
        BUFFER_ITEMS(&maker->feeds, struct feed), BUFFER_COUNT(&maker->feeds, struct feed),
        BUFFER_ITEMS(&maker->targets, struct span), BUFFER_COUNT(&maker->targets, struct span)};
    return links ? walk(links, route, arena, error) : NULL;
}

const struct trace *trace_signature(const struct meta_graph *graph,
                                    const struct signature *signature, struct arena *arena,
                                    struct error *error)
{
    AUTO(route_maker_free) struct route_maker maker = {0};
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < signature->sides[side].count; i++) {
            const struct signature_tensor *tensor = &signature->sides[side].tensors[i];
            for (size_t n = 0; n < component_count(tensor); n++) {
                struct feed feed = {STEP_INPUT, tensor->key,
                                    tensor->has_components ? tensor->components[n] : tensor->name};
                if (side == SIDE_INPUTS)
                    BUFFER_PUSH(&maker.feeds, feed);
                else
                    BUFFER_PUSH(&maker.targets, feed.tensor);
            }
        }
    }
    return walk_route(graph, &maker, arena, error);
}

static void *build_subjects(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    struct graph_signature *all =
        ARENA_NEW(arena, struct graph_signature, graph->signature_count, error);
    for (size_t i = 0; all && i < graph->signature_count; i++)
        all[i] = (struct graph_signature){graph, &graph->signatures[i]};
    return all;
}

const struct graph_signature *graph_signature(const struct meta_graph *graph,
                                              const struct signature *signature,
                                              struct error *error)
{
    const struct graph_signature *all = memo_get(graph->memo, build_subjects, graph, error);
    return all ? &all[signature - graph->signatures] : NULL;
}

static void *build_signature_trace(const void *subject, struct arena *arena, struct error *error)
{
    const struct graph_signature *of = subject;
    return (void *)trace_signature(of->graph, of->signature, arena, error);
}

const struct trace *signature_trace(const struct graph_signature *subject, struct error *error)
{
    return memo_get(subject->graph->memo, build_signature_trace, subject, error);
}

/* The loader feeds each asset's path to the restore op and the init op, but not to a signature. */
static const struct trace *walk_loader(const struct meta_graph *graph, struct route_maker *maker,
                                       struct arena *arena, struct error *error)
{
    const struct tf_graph *own = tf_graph_of(graph);
    for (size_t i = 0; i < own->asset_feed_count; i++) {
        struct feed feed = {STEP_ASSET, own->asset_feeds[i].file, own->asset_feeds[i].tensor};
        BUFFER_PUSH(&maker->feeds, feed);
    }
    return walk_route(graph, maker, arena, error);
}

static void *build_restore_trace(const void *subject, struct arena *arena, struct error *error)
{
    const struct tf_graph *own = tf_graph_of(subject);
    AUTO(route_maker_free) struct route_maker maker = {reader_on(own->graph.source, error)};
    struct wire saver = wire_on(&maker.reader, own->saver);
    struct span target = wire_keep_name(wire_find(saver, SAVER_RESTORE_OP), arena);
    struct feed path = {STEP_INPUT, SPAN("checkpoint"),
                        wire_keep_name(wire_find(saver, SAVER_FILENAME_TENSOR), arena)};
    if (target.size) {
        BUFFER_PUSH(&maker.feeds, path);
        BUFFER_PUSH(&maker.targets, target);
    }
    return (void *)walk_loader(subject, &maker, arena, error);
}

const struct trace *restore_trace(const struct meta_graph *graph, struct error *error)
{
    return memo_get(graph->memo, build_restore_trace, graph, error);
}

/* In the order in which TensorFlow's loaders look. */
static struct span find_init_op(const struct meta_graph *graph, struct reader *reader,
                                struct arena *arena)
{
    static const char *const collections[] = {"saved_model_main_op", "legacy_init_op",
                                              "serving_init_op"};
    const struct signature *signature = meta_graph_signature(graph, SPAN("__saved_model_init_op"));
    if (signature && signature->sides[SIDE_OUTPUTS].count)
        return signature->sides[SIDE_OUTPUTS].tensors->name;
    for (size_t i = 0; i < COUNT_OF(collections); i++) {
        struct wire list = meta_graph_collection(graph, collections[i], COLLECTION_NODES, reader);
        struct wire name;
        if (wire_next_body(&list, LIST_ITEM, &name))
            return wire_keep_name(name, arena);
    }
    return SPAN("");
}

static void *build_init_trace(const void *subject, struct arena *arena, struct error *error)
{
    AUTO(route_maker_free)
    struct route_maker maker = {reader_on(tf_graph_of(subject)->graph.source, error)};
    struct span target = span_before(find_init_op(subject, &maker.reader, arena), ':');
    if (target.size)
        BUFFER_PUSH(&maker.targets, target);
    return (void *)walk_loader(subject, &maker, arena, error);
}

const struct trace *init_trace(const struct meta_graph *graph, struct error *error)
{
    return memo_get(graph->memo, build_init_trace, graph, error);
}
