/* metadata.json. Two entries of a model's metadata are FlatBuffers of their own: the converter's
 * settings, and the description that the metadata tools add. */
#include "base/limits.h"
#include "formats/tflite/parser.h"
#include "model/json.h"

#include <math.h>

#define MOST_ITEMS_SHOWN 1024

/* clang-format off */
enum { CONVERSION_ENVIRONMENT, CONVERSION_OPTIONS };
enum { ENVIRONMENT_TENSORFLOW };
enum { OPTIONS_ALLOW_CUSTOM_OPS = 1, OPTIONS_SELECT_TF_OPS };

enum { ABOUT_NAME, ABOUT_DESCRIPTION, ABOUT_VERSION, ABOUT_SUBGRAPHS, ABOUT_AUTHOR, ABOUT_LICENSE,
       ABOUT_FILES };
enum { ABOUT_INPUTS = 2, ABOUT_OUTPUTS };
enum { PORT_NAME, PORT_DESCRIPTION, PORT_PROCESSING = 4, PORT_FILES = 6 };
enum { PROCESSING_KIND, PROCESSING_OPTIONS };
enum { PROCESSING_NORMALIZATION = 1 };
enum { NORMALIZATION_MEAN, NORMALIZATION_STD };
enum { FILE_NAME };
/* clang-format on */

/* The rest of a field of fixed width is zeros. */
static json_t *text_of(struct flat_table table, unsigned field)
{
    AUTO(arena_free) struct arena scratch = {0};
    return json_name(span_before(flat_string(table, field, LIMIT_NAME_BYTES, &scratch), '\0'));
}

static json_t *with_text(json_t *object, const char *key, struct flat_table table, unsigned field)
{
    return flat_vector(table, field, 1).count
               ? json_with_member(object, span_of(key), text_of(table, field))
               : object;
}

typedef json_t *item_reader(struct flat_vector vector, size_t index);

/* Tables may be shared, so each item counts against the limit by what it costs in memory. */
static json_t *with_list(json_t *object, const char *key, struct flat_vector vector,
                         item_reader *read)
{
    if (!vector.count)
        return object;
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(vector.count, MOST_ITEMS_SHOWN) && !vector.buffer->failed; i++) {
        vector.buffer->bytes_read += KIB;
        list = json_with_item(list, read(vector, i));
    }
    return json_with_member(object, span_of(key), list);
}

static json_t *read_float(struct flat_vector floats, size_t index)
{
    float value = flat_float_at(floats, index);
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *read_file_name(struct flat_vector files, size_t index)
{
    return text_of(flat_table_at(files, index), FILE_NAME);
}

static json_t *read_port(struct flat_vector ports, size_t index)
{
    struct flat_table port = flat_table_at(ports, index);
    struct flat_vector steps = flat_tables(port, PORT_PROCESSING);
    json_t *object = with_text(json_object(), "name", port, PORT_NAME);
    object = with_text(object, "description", port, PORT_DESCRIPTION);
    for (size_t i = 0; i < steps.count && !ports.buffer->failed; i++) {
        struct flat_table step = flat_table_at(steps, i);
        struct flat_table options = flat_child(step, PROCESSING_OPTIONS);
        if (flat_number(step, PROCESSING_KIND, 1) != PROCESSING_NORMALIZATION)
            continue;
        object = with_list(object, "mean", flat_vector(options, NORMALIZATION_MEAN, 4), read_float);
        object = with_list(object, "std", flat_vector(options, NORMALIZATION_STD, 4), read_float);
    }
    return with_list(object, "files", flat_tables(port, PORT_FILES), read_file_name);
}

static json_t *read_about(struct flat_table about)
{
    struct flat_vector subgraphs = flat_tables(about, ABOUT_SUBGRAPHS);
    json_t *object = with_text(json_object(), "name", about, ABOUT_NAME);
    object = with_text(object, "description", about, ABOUT_DESCRIPTION);
    object = with_text(object, "version", about, ABOUT_VERSION);
    object = with_text(object, "author", about, ABOUT_AUTHOR);
    object = with_text(object, "license", about, ABOUT_LICENSE);
    if (subgraphs.count) {
        struct flat_table first = flat_table_at(subgraphs, 0);
        object = with_list(object, "inputs", flat_tables(first, ABOUT_INPUTS), read_port);
        object = with_list(object, "outputs", flat_tables(first, ABOUT_OUTPUTS), read_port);
    }
    return with_list(object, "files", flat_tables(about, ABOUT_FILES), read_file_name);
}

static json_t *read_conversion(struct flat_table conversion)
{
    struct flat_table options = flat_child(conversion, CONVERSION_OPTIONS);
    json_t *object = json_pack(
        "{sbsb}", "allow_custom_ops", flat_number(options, OPTIONS_ALLOW_CUSTOM_OPS, 1) != 0,
        "select_tf_ops", flat_number(options, OPTIONS_SELECT_TF_OPS, 1) != 0);
    return with_text(object, "tensorflow_version", flat_child(conversion, CONVERSION_ENVIRONMENT),
                     ENVIRONMENT_TENSORFLOW);
}

/* One that is damaged is left out, as TFLite runs without it. */
static json_t *with_nested(json_t *object, const char *key, struct flatbuffer *outer,
                           struct region data, json_t *(*read)(struct flat_table root))
{
    AUTO(free_pointer) struct flatbuffer *nested = flatbuffer_new(data, outer->error);
    if (!flatbuffer_require(outer, nested))
        return object;
    nested->bytes_read = outer->bytes_read;
    json_t *value = read(flat_root(nested));
    outer->bytes_read = nested->bytes_read;
    if (flatbuffer_require(outer, !nested->failed) && !nested->damage)
        return json_with_member(object, span_of(key), value);
    json_decref(value);
    return object;
}

static json_t *with_entry(json_t *object, struct flat_table root, struct flat_table entry)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct flatbuffer *buffer = root.buffer;
    struct span name = flat_string(entry, METADATA_NAME, LIMIT_NAME_BYTES, &scratch);
    struct region data = tflite_buffer(root, (uint32_t)flat_int(entry, METADATA_BUFFER));
    char version[32];
    if (buffer->failed || !flatbuffer_holds(buffer, data.offset, data.size))
        return object;
    if (span_is(name, "CONVERSION_METADATA"))
        return with_nested(object, "converter", buffer, data, read_conversion);
    if (span_is(name, "TFLITE_METADATA"))
        return with_nested(object, "model", buffer, data, read_about);
    struct span text = {version, MIN(data.size, sizeof version)};
    if (span_is(name, "min_runtime_version") &&
        flatbuffer_require(
            buffer, source_read(data.source, data.offset, version, text.size, buffer->error)))
        return json_with_member(object, name, json_name(span_before(text, '\0')));
    return object;
}

static json_t *read_entry_name(struct flat_vector entries, size_t index)
{
    return text_of(flat_table_at(entries, index), METADATA_NAME);
}

json_t *tflite_metadata(const struct model *model, struct error *error)
{
    const struct listed_graph *graph = model->own;
    AUTO(free_pointer) struct flatbuffer *buffer = flatbuffer_new(whole_of(graph->source), error);
    if (!buffer)
        return NULL;
    struct flat_table root = flat_root(buffer);
    struct flat_vector entries = flat_tables(root, MODEL_METADATA);
    json_t *object = json_pack("{si}", "schema_version", flat_int(root, MODEL_VERSION));
    object = with_text(object, "description", root, MODEL_DESCRIPTION);
    for (size_t i = 0; i < MIN(entries.count, MOST_ITEMS_SHOWN); i++)
        object = with_entry(object, root, flat_table_at(entries, i));
    object = with_list(object, "entries", entries, read_entry_name);
    if (!buffer->failed && (object || fail_memory(error)))
        return object;
    json_decref(object);
    return NULL;
}
