#include "formats/tflite/tflite.h"

#include "archive/zip.h"
#include "formats/tflite/parser.h"
#include "io/slice.h"
#include "model/precision.h"

#include <inttypes.h>

#define IDENTIFIER_OFFSET 4

static const char *recognize(struct span head)
{
    return span_starts_with(span_from(head, IDENTIFIER_OFFSET), TFLITE_IDENTIFIER)
               ? "a TFLite model" OPEN_IT
               : NULL;
}

static bool probe(const struct probe *probe, struct bid *bid, struct error *error)
{
    if (recognize(probe->head))
        bid->certainty = CERTAINTY_SURE;
    return true;
}

static void parser_free(struct tflite_parser *parser)
{
    free(parser->buffer);
    tensor_list_free(&parser->list);
    part_cache_free(&parser->parts);
    arena_free(&parser->scratch);
}

/* A FlatBuffer does not give its size, so a cut shows only in offsets that pass the end. */
static bool fail_damaged(const struct flatbuffer *buffer, struct error *error)
{
    const struct source *source = buffer->region.source;
    if (buffer->claimed_size)
        return fail(error, ERROR_SHORT_SHARD,
                    "%s is cut short, or has a wrong offset: it holds %" PRIu64 " of %" PRIu64
                    " bytes or more; if it is being copied, wait and open it again; or " COPY_AGAIN,
                    source->path, source->size, buffer->claimed_size);
    return fail(error, ERROR_DAMAGED,
                "%s is damaged: an offset or an index is wrong at byte %" PRIu64 "; " COPY_AGAIN,
                source->path, buffer->first_damage);
}

static void require_metadata(const struct tflite_parser *parser)
{
    struct flat_vector entries = flat_tables(parser->root, MODEL_METADATA);
    for (size_t i = 0; i < entries.count && !parser->buffer->failed; i++) {
        int32_t index = flat_int(flat_table_at(entries, i), METADATA_BUFFER);
        struct region data = tflite_buffer(parser->root, (uint32_t)index);
        flatbuffer_holds(parser->buffer, data.offset, data.size);
    }
}

/* A zip that is cut has lost its directory, but starts soon after the last that the model uses. */
static const struct archive *find_zip(struct model *model, const struct flatbuffer *buffer,
                                      struct error *error)
{
    const struct source *source = buffer->region.source;
    const struct archive *zip = zip_read(source, &model->arena, error);
    char rest[4 * KIB];
    size_t size = MIN(source->size - buffer->reached, sizeof rest);
    if (zip || error->code != ERROR_WRONG_KIND ||
        !source_read(source, buffer->reached, rest, size, error))
        return zip;
    const char *found = memmem(rest, size, "PK\3\4", 4);
    if (!found)
        return NULL;
    uint64_t start = buffer->reached + (uint64_t)(found - rest);
    const struct source *tail = slice_open((struct region){source, start, source->size - start},
                                           source->path, &model->arena, error);
    return tail ? zip_read(tail, &model->arena, error) : NULL;
}

/* The metadata tools append a zip of labels and vocabularies. */
static bool list_assets(struct model *model, const struct flatbuffer *buffer, struct error *error)
{
    const struct source *source = buffer->region.source;
    const struct archive *zip = find_zip(model, buffer, error);
    if (!zip)
        return error->code == ERROR_WRONG_KIND ||
               problems_absorb(&model->problems, source->path, error);
    if (zip->fault)
        problems_add_fault(&model->problems, source->path, zip->fault);
    return model_open_zipped_assets(model, zip, "", error) ||
           problems_absorb(&model->problems, source->path, error);
}

static bool parse(struct tflite_parser *parser, struct listed_graph *graph)
{
    struct model *model = parser->model;
    struct flatbuffer *buffer = parser->buffer;
    struct error *error = parser->error;
    parser->root = flat_root(buffer);
    uint32_t version = (uint32_t)flat_int(parser->root, MODEL_VERSION);
    if (version > TFLITE_SCHEMA_VERSION && !buffer->damage)
        return fail(error, ERROR_UNSUPPORTED, "%s has version %u of TFLite's schema; update smfs",
                    graph->source->path, version);
    if (!tflite_read_subgraphs(parser))
        return false;
    model->tensors.incomplete = buffer->damage;
    if (!tflite_list_constants(parser) || !tflite_read_graph(parser, graph))
        return false;
    model->graph_is_damaged = buffer->damage;
    require_metadata(parser);
    if (buffer->failed)
        return false;
    if (!parser->subgraph_count && !buffer->damage)
        return fail(error, ERROR_DAMAGED, "%s has no subgraph; " COPY_AGAIN, graph->source->path);
    if (buffer->damage) {
        fail_damaged(buffer, error);
        if (!model->tensors.count && !listed_node_count(graph))
            return false;
        problems_absorb(&model->problems, graph->source->path, error);
        if (model->graph_is_damaged && !(graph->fault = arena_fault(&model->arena, error)))
            return false;
    }
    return listed_graph_finish(graph, error);
}

static bool open_model(struct model *model, struct error *error)
{
    const struct source *source = model_open_file(model, model->location.path, error);
    if (!source)
        return false;
    AUTO(parser_free)
    struct tflite_parser parser = {.model = model,
                                   .buffer = flatbuffer_new(whole_of(source), error),
                                   .error = error,
                                   .list = {&model->tensors, &model->arena},
                                   .parts = {model, source->path}};
    model->tensors_include_operands = true;
    model->own = parser.buffer ? listed_graph_new(model, source, error) : NULL;
    return model->own && parse(&parser, model->own) && list_assets(model, parser.buffer, error);
}

const struct format tflite_format = {
    .name = "tflite",
    .title = "TFLite",
    .probe = probe,
    .open = open_model,
    .names = {.models = WORDS("*.tflite"), .others = WORDS("*.lite", "*.tfl")},
    .recognize = recognize,
    .label = label_constants,
    .describe = tflite_describe,
    .metadata = tflite_metadata,
    .check = tflite_check,
};
