#include "formats/tensorflow/graph/meta_graph.h"

#include "base/limits.h"
#include "base/path.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/dialect.h"
#include "formats/tensorflow/graph/signature.h"
#include "saved_model.pb-c.h"

/* A file with more damage than this is not worth reading on. */
#define MOST_CONTAINED_FAULTS 20

/* Gathers one meta graph. A failure is left in the reader. */
struct outliner {
    struct meta_graph graph;
    struct tf_graph *parts;
    struct reader *reader;
    struct arena *arena;
    struct problems *problems;
    size_t *spent;
    struct buffer tags;
    struct buffer signatures;
    struct buffer collections;
    struct buffer assets;
    struct buffer asset_feeds;
    bool is_session_bundle;
};

static void outliner_free(struct outliner *outliner)
{
    buffer_free(&outliner->tags);
    buffer_free(&outliner->signatures);
    buffer_free(&outliner->collections);
    buffer_free(&outliner->assets);
    buffer_free(&outliner->asset_feeds);
}

static void add_name(struct outliner *outliner, struct buffer *names, struct wire body)
{
    struct span name = wire_keep_name(body, outliner->arena);
    if (outline_spend(outliner->spent, 1, outliner->reader))
        BUFFER_PUSH(names, name);
}

static void add_asset(struct outliner *outliner, struct wire asset)
{
    struct asset_feed feed = {
        wire_keep_name(wire_find(wire_find(asset, ASSET_TENSOR), TENSOR_INFO_NAME),
                       outliner->arena),
        wire_keep_name(wire_find(asset, ASSET_FILENAME), outliner->arena)};
    if (outline_spend(outliner->spent, 1, outliner->reader)) {
        BUFFER_PUSH(&outliner->assets, feed.file);
        BUFFER_PUSH(&outliner->asset_feeds, feed);
    }
}

static void *settle(struct outliner *outliner, struct buffer *entries, size_t size, size_t *count)
{
    struct reader *reader = outliner->reader;
    void *settled =
        reader->failed ? NULL : map_settle(entries, size, count, outliner->arena, reader->error);
    reader_require(reader, settled);
    return settled;
}

static void read_info(struct outliner *outliner, struct wire info)
{
    for (struct field field; wire_next(&info, &field);) {
        if (field.tag == BYTES_TAG(META_INFO_TAG))
            add_name(outliner, &outliner->tags, field.body);
        else if (field.tag == BYTES_TAG(META_INFO_TENSORFLOW_VERSION))
            outliner->graph.tensorflow_version = wire_keep_name(field.body, outliner->arena);
    }
}

static void read_collection(struct outliner *outliner, struct wire entry)
{
    struct graph_collection collection = {
        wire_keep_name(wire_find(entry, ENTRY_KEY), outliner->arena),
        wire_region(wire_find(entry, ENTRY_VALUE))};
    if (outline_spend(outliner->spent, 1, outliner->reader))
        BUFFER_PUSH(&outliner->collections, collection);
}

/* Damage within a part whose bounds are known costs only that part. */
static void contain_damage(struct outliner *outliner)
{
    struct reader *reader = outliner->reader;
    if (reader->failed && reader->error->code == ERROR_DAMAGED &&
        problems_count(outliner->problems) < MOST_CONTAINED_FAULTS) {
        problems_absorb(outliner->problems, reader->source->path, reader->error);
        reader->failed = false;
    }
}

static void read_fields(struct outliner *outliner, struct wire message)
{
    for (struct field field; wire_next(&message, &field); contain_damage(outliner)) {
        switch (field.tag) {
        case BYTES_TAG(META_GRAPH_INFO):
            read_info(outliner, field.body);
            break;
        case BYTES_TAG(META_GRAPH_GRAPH):
            if (outliner->parts->graph.size)
                reader_damaged(outliner->reader, field.body.at, "there is a second graph");
            else
                outliner->parts->graph = wire_region(field.body);
            break;
        case BYTES_TAG(META_GRAPH_SAVER):
            outliner->parts->saver = wire_region(field.body);
            break;
        case BYTES_TAG(META_GRAPH_COLLECTION):
            read_collection(outliner, field.body);
            break;
        case BYTES_TAG(META_GRAPH_SIGNATURE):
            signature_read(field.body, &outliner->signatures, outliner->spent, outliner->arena);
            break;
        case BYTES_TAG(META_GRAPH_ASSET):
            add_asset(outliner, field.body);
            break;
        case BYTES_TAG(META_GRAPH_OBJECTS):
            outliner->parts->objects = wire_region(field.body);
            break;
        default:
            break;
        }
    }
}

struct wire meta_graph_collection(const struct meta_graph *graph, const char *key, uint32_t kind,
                                  struct reader *reader)
{
    const struct graph_collection *collection =
        span_search(span_of(key), graph->collections, graph->collection_count, sizeof *collection);
    return collection ? wire_find(wire_on(reader, collection->region), kind)
                      : (struct wire){reader};
}

/* Before SavedModel had fields for them, these were kept in collections. */
static void read_old_collections(struct outliner *outliner)
{
    struct meta_graph *graph = &outliner->graph;
    struct reader *reader = outliner->reader;
    struct wire any;
    static const char *const asset_keys[] = {"saved_model_assets", "serving_assets"};
    for (size_t i = 0; i < COUNT_OF(asset_keys) && !outliner->assets.size; i++) {
        struct wire list = meta_graph_collection(graph, asset_keys[i], COLLECTION_ANYS, reader);
        while (wire_next_body(&list, LIST_ITEM, &any))
            add_asset(outliner, wire_find(any, ANY_VALUE));
    }
    struct wire list = meta_graph_collection(graph, "serving_signatures", COLLECTION_ANYS, reader);
    outliner->parts->has_untyped_signatures =
        !outliner->signatures.size && wire_next_body(&list, LIST_ITEM, &any);
    if (outliner->parts->has_untyped_signatures)
        session_bundle_signatures_read(wire_find(any, ANY_VALUE), &outliner->signatures,
                                       outliner->spent, outliner->arena);
    list = meta_graph_collection(graph, "serving_graph", COLLECTION_ANYS, reader);
    if (outliner->is_session_bundle && wire_next_body(&list, LIST_ITEM, &any))
        outliner->parts->graph = wire_region(wire_find(any, ANY_VALUE));
    contain_damage(outliner);
}

static void name_by_tags(struct outliner *outliner)
{
    AUTO(buffer_free) struct buffer name = {0};
    struct meta_graph *graph = &outliner->graph;
    struct error *error = outliner->reader->error;
    for (size_t i = 0; i < graph->tag_count; i++) {
        buffer_add_text(&name, i ? "+" : "");
        buffer_add_span(&name, graph->tags[i]);
    }
    graph->name = graph->tag_count ? buffer_span(&name) : SPAN("untagged");
    reader_require(outliner->reader,
                   buffer_ok(&name, error) && arena_keep(outliner->arena, &graph->name, error));
}

static bool outline(struct outliner *outliner, struct wire message)
{
    struct meta_graph *graph = &outliner->graph;
    outliner->parts->whole = wire_region(message);
    read_fields(outliner, message);
    graph->collections = settle(outliner, &outliner->collections, sizeof *graph->collections,
                                &graph->collection_count);
    if (outliner->reader->failed)
        return false;
    read_old_collections(outliner);
    graph->signatures =
        settle(outliner, &outliner->signatures, sizeof *graph->signatures, &graph->signature_count);
    outliner->parts->assets = settle(outliner, &outliner->assets, sizeof *outliner->parts->assets,
                                     &outliner->parts->asset_count);
    outliner->parts->asset_feeds =
        settle(outliner, &outliner->asset_feeds, sizeof(struct asset_feed),
               &outliner->parts->asset_feed_count);
    graph->tags = settle(outliner, &outliner->tags, sizeof *graph->tags, &graph->tag_count);
    if (!outliner->reader->failed)
        name_by_tags(outliner);
    return !outliner->reader->failed;
}

/* `message` is a MetaGraphDef, or a bare GraphDef. */
static bool add_graph(struct outliner *outliner, struct wire message, const struct content *content,
                      struct text_flaws flaws, struct buffer *found)
{
    struct reader *reader = outliner->reader;
    struct tf_graph *parts = ARENA_NEW(outliner->arena, struct tf_graph, 1, reader->error);
    if (!parts)
        return reader_require(reader, false);
    outliner->graph.own = outliner->parts = parts;
    parts->graph.source = reader->source;
    parts->flaws = flaws;
    outliner->is_session_bundle = content->kind == CONTENT_META_GRAPH &&
                                  strcmp(path_name(reader->source->path), "export.meta") == 0;
    if (content->kind == CONTENT_GRAPH)
        parts->graph = wire_region(message);
    else if (!outline(outliner, message))
        return false;
    if (!content->is_text) {
        outliner->graph.graph_bytes = parts->graph;
        outliner->graph.meta_graph_bytes = parts->whole;
    }
    BUFFER_PUSH(found, outliner->graph);
    return true;
}

static bool read_meta_graphs(struct model *model, struct wire whole, const struct content *content,
                             struct text_flaws flaws, const struct graph_reader *graph_reader)
{
    AUTO(buffer_free) struct buffer found = {0};
    struct reader *reader = whole.reader;
    struct meta_graph blank = {
        .memo = model->memo,
        .reader = graph_reader,
        .name = SPAN("untagged"),
        .tensorflow_version = SPAN(""),
    };
    size_t spent = 0;
    struct wire message = whole;
    while (content->kind == CONTENT_SAVED_MODEL
               ? wire_next_body(&whole, SAVED_MODEL_META_GRAPH, &message)
               : !found.size && !reader->failed && !found.failed) {
        AUTO(outliner_free)
        struct outliner outliner = {blank, NULL, reader, &model->arena, &model->problems, &spent};
        if (BUFFER_COUNT(&found, struct meta_graph) == LIMIT_META_GRAPHS)
            return reader_over_limit(reader, LIMIT_META_GRAPHS, "meta graphs");
        add_graph(&outliner, message, content, flaws, &found);
    }

    /* Those before the damage are still good. */
    if (reader->failed &&
        !(found.size && problems_absorb(&model->problems, reader->source->path, reader->error)))
        return false;
    if (!found.size && !found.failed)
        return fail(reader->error, ERROR_DAMAGED, "%s holds no meta graph; export the model again",
                    reader->source->path);
    size_t count = BUFFER_COUNT(&found, struct meta_graph);
    model->graphs.items = arena_adopt(&model->arena, &found, reader->error);
    model->graphs.is_for_serving = content->kind == CONTENT_SAVED_MODEL;
    model->graphs.count = model->graphs.items ? count : 0;
    return model->graphs.items;
}

static const ProtobufCMessageDescriptor *message_type(enum content_kind kind)
{
    switch (kind) {
    case CONTENT_SAVED_MODEL:
        return &tf__saved_model__descriptor;
    case CONTENT_META_GRAPH:
        return &tf__meta_graph__descriptor;
    case CONTENT_GRAPH:
        return &tf__graph__descriptor;
    default:
        return NULL;
    }
}

bool graph_file_load(struct model *model, const struct source *source,
                     const struct content *content, const struct graph_reader *graph_reader,
                     struct error *error)
{
    if (content->kind == CONTENT_CHUNKED_SAVED_MODEL)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s is a chunked SavedModel, whose graph and signatures smfs cannot read; use "
                    "TensorFlow for those",
                    source->path);
    const ProtobufCMessageDescriptor *type = message_type(content->kind);
    if (!type)
        return refuse_content(source, content, "a TensorFlow graph", error);
    struct text_flaws flaws = {0};
    if (content->is_text &&
        !(source = text_parse_noting(source, type, &tf_dialect, &flaws, &model->arena, error)))
        return false;
    AUTO(reader_free) struct reader reader = reader_on(source, error);
    return read_meta_graphs(model, wire_on(&reader, whole_of(source)), content, flaws,
                            graph_reader);
}
