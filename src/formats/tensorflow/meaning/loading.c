#include "formats/tensorflow/meaning/loading.h"

#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/meta_graph.h"
#include "formats/tensorflow/meaning/names.h"

static struct port port_of(const struct links *links, struct span tensor, enum step_kind kind,
                           struct span name)
{
    return (struct port){
        .tensor = tensor, .edge = links_find(links, tensor), .kind = kind, .name = name};
}

/* The loader feeds each asset's path to the restore op and the init op, but not to a signature.
 * `checkpoint` is the tensor that is fed the checkpoint's path, or NULL. */
static const struct trace *walk_loader(const struct meta_graph *graph, struct span target,
                                       const struct span *checkpoint, struct arena *arena,
                                       struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct tf_graph *own = tf_graph_of(graph);
    const struct links *links = graph_links(graph, error);
    struct port *feeds =
        links ? ARENA_NEW(&scratch, struct port, own->asset_feed_count + 1, error) : NULL;
    if (!feeds)
        return NULL;
    struct port end = port_of(links, target, STEP_NOTHING, SPAN(""));
    struct route route = {.feeds = feeds, .targets = &end, .target_count = target.size > 0};
    if (checkpoint && target.size)
        feeds[route.feed_count++] = port_of(links, *checkpoint, STEP_INPUT, SPAN("checkpoint"));
    for (size_t i = 0; i < own->asset_feed_count; i++) {
        const struct asset_feed *asset = &own->asset_feeds[i];
        feeds[route.feed_count++] = port_of(links, asset->tensor, STEP_ASSET, asset->file);
    }
    return walk(links, route, arena, error);
}

static void *build_restore_trace(const void *subject, struct arena *arena, struct error *error)
{
    const struct tf_graph *own = tf_graph_of(subject);
    AUTO(reader_free) struct reader reader = reader_on(own->graph.source, error);
    struct wire saver = wire_on(&reader, own->saver);
    struct span target = wire_keep_name(wire_find(saver, SAVER_RESTORE_OP), arena);
    struct span checkpoint = wire_keep_name(wire_find(saver, SAVER_FILENAME_TENSOR), arena);
    return reader.failed ? NULL : (void *)walk_loader(subject, target, &checkpoint, arena, error);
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
    AUTO(reader_free) struct reader reader = reader_on(tf_graph_of(subject)->graph.source, error);
    struct span target = span_before(find_init_op(subject, &reader, arena), ':');
    return reader.failed ? NULL : (void *)walk_loader(subject, target, NULL, arena, error);
}

const struct trace *init_trace(const struct meta_graph *graph, struct error *error)
{
    return memo_get(graph->memo, build_init_trace, graph, error);
}
