/* A meta graph's tags and version, and the files that are served as they lie in the source. */
#include "base/escape.h"
#include "view/views.h"

static bool render_tags(const struct subject *subject, struct buffer *out, struct error *error)
{
    for (size_t i = 0; i < subject->graph->tag_count; i++) {
        escape(out, subject->graph->tags[i], ESCAPE_FIELD);
        buffer_add_char(out, '\n');
    }
    return true;
}

static bool render_version(const struct subject *subject, struct buffer *out, struct error *error)
{
    escape(out, subject->graph->tensorflow_version, ESCAPE_TERMINAL);
    buffer_add_char(out, '\n');
    return true;
}

static bool render_collection(const struct subject *subject, struct buffer *out,
                              struct error *error)
{
    return subject->graph->reader->print_collection(subject->collection, out, error);
}

const struct view collection_view = {.render = render_collection};
const struct view tags_view = {.render = render_tags};
const struct view version_view = {.render = render_version};

enum {
    BYTES_OF_GRAPH,
    BYTES_OF_META_GRAPH,
    BYTES_OF_ASSET,
    BYTES_OF_CONFIG
};

static struct region region_of(const struct subject *subject)
{
    if (subject->variant == BYTES_OF_ASSET)
        return whole_of(subject->asset->source);
    if (subject->variant == BYTES_OF_CONFIG)
        return whole_of(subject->model->config->source);
    return subject->variant == BYTES_OF_GRAPH ? subject->graph->graph_bytes
                                              : subject->graph->meta_graph_bytes;
}

static bool bytes_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    if (subject->variant == BYTES_OF_ASSET && subject->asset->fault)
        return fail_with(error, subject->asset->fault);
    *size = region_of(subject).size;
    return true;
}

static bool bytes_read(const struct subject *subject, struct window window, struct error *error)
{
    return region_read(region_of(subject), window.start, window.out, window.end - window.start,
                       subject->model->options.verification, error);
}

static bool has_bytes(const struct subject *subject)
{
    return region_of(subject).source;
}

static bool is_file(const struct subject *subject)
{
    return !subject->asset->link;
}

static bool has_config(const struct subject *subject)
{
    return subject->model->config && subject->model->config->source;
}

const struct view config_view = {
    .exists = has_config, .size = bytes_size, .read = bytes_read, .variant = BYTES_OF_CONFIG};
const struct view graph_bytes_view = {
    .exists = has_bytes, .size = bytes_size, .read = bytes_read, .variant = BYTES_OF_GRAPH};
const struct view meta_graph_bytes_view = {
    .exists = has_bytes, .size = bytes_size, .read = bytes_read, .variant = BYTES_OF_META_GRAPH};
const struct view asset_view = {
    .exists = is_file, .size = bytes_size, .read = bytes_read, .variant = BYTES_OF_ASSET};
