#include "model/meta_graph.h"

#include "base/limits.h"
#include "format/fields.h"
#include "format/text_parser.h"
#include "saved_model.pb-c.h"

/* A file with more damage than this is not worth reading on. */
#define MOST_CONTAINED_FAULTS 20

/* Gathers one meta graph. A failure is left in the reader. */
struct outliner {
    struct meta_graph graph;
    struct reader *reader;
    struct arena *arena;
    struct problems *problems;
    size_t *spent;
    struct buffer tags;
    struct buffer signatures;
    struct buffer collections;
    struct buffer assets;
};

static void outliner_free(struct outliner *outliner)
{
    buffer_free(&outliner->tags);
    buffer_free(&outliner->signatures);
    buffer_free(&outliner->collections);
    buffer_free(&outliner->assets);
}

static void add_name(struct outliner *outliner, struct buffer *names, struct wire body)
{
    struct span name = wire_keep_name(body, outliner->arena);
    if (outline_spend(outliner->spent, 1, outliner->reader))
        BUFFER_PUSH(names, name);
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
    struct meta_graph *graph = &outliner->graph;
    for (struct field field; wire_next(&message, &field); contain_damage(outliner)) {
        switch (field.tag) {
        case BYTES_TAG(META_GRAPH_INFO):
            read_info(outliner, field.body);
            break;
        case BYTES_TAG(META_GRAPH_GRAPH):
            if (graph->graph.size)
                reader_damaged(outliner->reader, field.body.at, "there is a second graph");
            else
                graph->graph = wire_region(field.body);
            break;
        case BYTES_TAG(META_GRAPH_SAVER):
            graph->saver = wire_region(field.body);
            break;
        case BYTES_TAG(META_GRAPH_COLLECTION):
            read_collection(outliner, field.body);
            break;
        case BYTES_TAG(META_GRAPH_SIGNATURE):
            signature_read(field.body, &outliner->signatures, outliner->spent, outliner->arena);
            break;
        case BYTES_TAG(META_GRAPH_ASSET):
            add_name(outliner, &outliner->assets, wire_find(field.body, ASSET_FILENAME));
            break;
        case BYTES_TAG(META_GRAPH_OBJECTS):
            graph->objects = wire_region(field.body);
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
            add_name(outliner, &outliner->assets,
                     wire_find(wire_find(any, ANY_VALUE), ASSET_FILENAME));
    }
    struct wire list = meta_graph_collection(graph, "serving_signatures", COLLECTION_ANYS, reader);
    graph->has_untyped_signatures =
        !outliner->signatures.size && wire_next_body(&list, LIST_ITEM, &any);
    if (graph->has_untyped_signatures)
        session_bundle_signatures_read(wire_find(any, ANY_VALUE), &outliner->signatures,
                                       outliner->spent, outliner->arena);
    list = meta_graph_collection(graph, "serving_graph", COLLECTION_ANYS, reader);
    if (wire_next_body(&list, LIST_ITEM, &any))
        graph->graph = wire_region(wire_find(any, ANY_VALUE));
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
    graph->whole = wire_region(message);
    read_fields(outliner, message);
    graph->collections = settle(outliner, &outliner->collections, sizeof *graph->collections,
                                &graph->collection_count);
    if (outliner->reader->failed)
        return false;
    read_old_collections(outliner);
    graph->signatures =
        settle(outliner, &outliner->signatures, sizeof *graph->signatures, &graph->signature_count);
    graph->assets = settle(outliner, &outliner->assets, sizeof *graph->assets, &graph->asset_count);
    graph->tags = settle(outliner, &outliner->tags, sizeof *graph->tags, &graph->tag_count);
    if (!outliner->reader->failed)
        name_by_tags(outliner);
    return !outliner->reader->failed;
}

static bool read_meta_graphs(struct graph_file *file, struct wire whole, struct memo *memo,
                             struct problems *problems, struct arena *arena)
{
    AUTO(buffer_free) struct buffer found = {0};
    struct reader *reader = whole.reader;
    struct meta_graph blank = {
        .memo = memo,
        .name = SPAN("untagged"),
        .tensorflow_version = SPAN(""),
        .is_binary = !file->content.is_text,
        .graph = {reader->source},
    };
    size_t spent = 0;
    struct wire message = whole;
    if (file->content.kind == CONTENT_GRAPH) {
        blank.graph = wire_region(whole);
        BUFFER_PUSH(&found, blank);
    }
    while (file->content.kind == CONTENT_SAVED_MODEL
               ? wire_next_body(&whole, SAVED_MODEL_META_GRAPH, &message)
               : !found.size && !reader->failed && !found.failed) {
        AUTO(outliner_free) struct outliner outliner = {blank, reader, arena, problems, &spent};
        if (BUFFER_COUNT(&found, struct meta_graph) == LIMIT_META_GRAPHS)
            return reader_over_limit(reader, LIMIT_META_GRAPHS, "meta graphs");
        if (outline(&outliner, message))
            BUFFER_PUSH(&found, outliner.graph);
    }
    /* Those before the damage are still good. */
    if (reader->failed &&
        !(found.size && problems_absorb(problems, reader->source->path, reader->error)))
        return false;
    if (!found.size && !found.failed)
        return fail(reader->error, ERROR_DAMAGED, "%s holds no meta graph; export the model again",
                    reader->source->path);
    size_t count = BUFFER_COUNT(&found, struct meta_graph);
    file->meta_graphs = arena_adopt(arena, &found, reader->error);
    file->count = file->meta_graphs ? count : 0;
    return file->meta_graphs;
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

bool graph_file_load(struct graph_file *file, const char *path, struct memo *memo,
                     struct problems *problems, struct arena *arena, struct error *error)
{
    const struct source *source = file->source = source_open(path, arena, error);
    if (!source || !sniff(source, &file->content, error))
        return false;
    if (file->content.kind == CONTENT_CHUNKED_SAVED_MODEL)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s is a chunked SavedModel, whose graph and signatures smfs cannot read; use "
                    "TensorFlow for those",
                    path);
    const ProtobufCMessageDescriptor *type = message_type(file->content.kind);
    if (!type)
        return refuse_content(source, &file->content, "a TensorFlow graph", error);
    if (file->content.is_text && !(source = text_parse(source, type, arena, error)))
        return false;
    AUTO(reader_free) struct reader reader = reader_on(source, error);
    return read_meta_graphs(file, wire_on(&reader, whole_of(source)), memo, problems, arena);
}

static bool has_tag(const struct meta_graph *graph, struct span tag)
{
    return span_search(tag, graph->tags, graph->tag_count, sizeof *graph->tags);
}

static bool has_exactly(const struct meta_graph *graph, const char *tags)
{
    size_t count = 0;
    for (const char *tag = tags; *tag; count++) {
        size_t size = strcspn(tag, "+,");
        if (!has_tag(graph, (struct span){tag, size}))
            return false;
        tag += size + (tag[size] != '\0');
    }
    return count == graph->tag_count;
}

const struct meta_graph *graph_file_find(const struct graph_file *file, const char *tags)
{
    for (size_t i = 0; i < file->count; i++)
        if (span_is(file->meta_graphs[i].name, tags) || has_exactly(&file->meta_graphs[i], tags))
            return &file->meta_graphs[i];
    return NULL;
}

const struct meta_graph *graph_file_default(const struct graph_file *file)
{
    const struct meta_graph *graph = graph_file_find(file, "serve");
    for (size_t i = 0; i < file->count && !graph; i++)
        if (has_tag(&file->meta_graphs[i], SPAN("serve")))
            graph = &file->meta_graphs[i];
    return graph ? graph : file->meta_graphs;
}

void graph_file_print_tag_sets(struct buffer *out, const struct graph_file *file)
{
    for (size_t i = 0; i < file->count; i++) {
        buffer_add_text(out, i ? ", " : "");
        buffer_add_span(out, file->meta_graphs[i].name);
    }
}

const struct signature *meta_graph_signature(const struct meta_graph *graph, struct span key)
{
    return span_search(key, graph->signatures, graph->signature_count, sizeof *graph->signatures);
}
