#include "formats/tensorflow/serving/example.h"

#include "base/limits.h"
#include "formats/protobuf/wire_writer.h"

enum {
    EXAMPLE_FEATURES = 1, /* a SequenceExample's context */
    EXAMPLE_FEATURE_LISTS = 2,
    FEATURE_BYTES = 1,
    FEATURE_FLOATS = 2,
    FEATURE_INTEGERS = 3,
    ITEM = 1, /* of each list and map */
    KEY = 1,
    VALUE = 2,
};

static void add_values(struct buffer *out, const struct feature *feature, uint64_t length)
{
    bool is_float = feature->dtype == DTYPE_FLOAT32;
    bool is_string = feature->dtype == DTYPE_STRING;
    size_t list = wire_begin(out, is_string  ? FEATURE_BYTES
                                  : is_float ? FEATURE_FLOATS
                                             : FEATURE_INTEGERS);
    if (is_string) {
        for (uint64_t i = 0; i < length; i++)
            wire_add_bytes(out, ITEM, feature->sample.bytes);
    } else if (length) {
        size_t packed = wire_begin(out, ITEM);
        buffer_add_repeated(out, 0, length * (is_float ? sizeof(float) : 1));
        wire_end(out, packed);
    }
    wire_end(out, list);
}

static void add_feature(struct buffer *out, const struct feature *feature, uint64_t length)
{
    size_t entry = wire_begin(out, ITEM);
    wire_add_bytes(out, KEY, feature->key);
    size_t value = wire_begin(out, VALUE);
    size_t step = feature->is_sequence ? wire_begin(out, ITEM) : 0;
    add_values(out, feature, length);
    if (feature->is_sequence)
        wire_end(out, step);
    wire_end(out, value);
    wire_end(out, entry);
}

bool example_sample(struct sample *sample, const struct feature *features, size_t count,
                    const char *path, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer out = {0};
    for (uint32_t part = EXAMPLE_FEATURES; part <= EXAMPLE_FEATURE_LISTS; part++) {
        size_t before = out.size;
        size_t begun = wire_begin(&out, part);
        struct span last = SPAN("");
        for (const struct feature *feature = features; feature < features + count; feature++) {
            uint64_t length = feature_length(feature);
            if (feature->is_sequence != (part == EXAMPLE_FEATURE_LISTS) ||
                span_equal(feature->key, last))
                continue;
            if (length > LIMIT_MESSAGE_BYTES ||
                out.size + length * (feature->sample.bytes.size + 4) > LIMIT_MESSAGE_BYTES)
                return fail_over_limit(error, path, LIMIT_MESSAGE_BYTES, "bytes in a tf.Example");
            add_feature(&out, feature, length);
            last = feature->key;
        }
        wire_end(&out, begun);
        if (!last.size)
            out.size = before;
    }
    *sample = (struct sample){.bytes.size = out.size, .is_binary = true};
    return (sample->bytes.data = arena_adopt(arena, &out, error));
}
