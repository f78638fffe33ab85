#include "formats/hub/write_config.h"

#include "formats/hub/config.h"
#include "formats/state_dict/json_cursor.h"
#include "model/python_json.h"

#define INDENT 2
#define DEEPEST_SECTION 4

struct rewrite {
    struct json_cursor cursor;
    struct buffer out;
    const char *dtype; /* or NULL */
    bool states_dtype; /* at its top, as it has to be made to if it is one of transformers */
};

static void rewrite_free(struct rewrite *rewrite)
{
    json_cursor_free(&rewrite->cursor);
    buffer_free(&rewrite->out);
}

static bool is_outdated(const struct rewrite *rewrite, struct span key)
{
    if (span_is(key, "transformers_weights"))
        return true;
    return rewrite->dtype && span_among(key, WORDS("compression_config", "quantization_config",
                                                   "_pre_quantization_dtype"));
}

static bool is_section(struct span key)
{
    return span_ends_with(key, "_config") || span_among(key, WORDS("encoder", "decoder"));
}

static void start_line(struct buffer *out, size_t depth)
{
    buffer_add_char(out, '\n');
    buffer_add_repeated(out, ' ', depth * INDENT);
}

static void start_member(struct buffer *out, struct span key, size_t depth)
{
    buffer_add_text(out, span_ends_with(buffer_span(out), "{") ? "" : ",");
    start_line(out, depth);
    json_print_name(out, key);
    buffer_add_text(out, ": ");
}

static void rewrite_object(struct rewrite *rewrite, size_t depth)
{
    struct json_cursor *cursor = &rewrite->cursor;
    struct buffer *out = &rewrite->out;
    json_cursor_enter(cursor);
    buffer_add_char(out, '{');
    for (struct span key; json_cursor_next(cursor, &key);) {
        bool is_kept = !is_outdated(rewrite, key);
        if (is_kept)
            start_member(out, key, depth + 1);
        if (is_kept && is_section(key) && json_cursor_sees_object(cursor) &&
            depth < DEEPEST_SECTION) {
            rewrite_object(rewrite, depth + 1);
            continue;
        }
        struct span value;
        if (!json_cursor_skip(cursor, &value, &(uint64_t){0}) || !is_kept)
            continue;
        if (rewrite->dtype && span_among(key, WORDS("dtype", "torch_dtype"))) {
            buffer_printf(out, "\"%s\"", rewrite->dtype);
            rewrite->states_dtype |= !depth;
        } else {
            buffer_add_span(out, value);
        }
    }
    if (!depth && rewrite->dtype && !rewrite->states_dtype) {
        start_member(out, SPAN("dtype"), 1);
        buffer_printf(out, "\"%s\"", rewrite->dtype);
    }
    start_line(out, depth);
    buffer_add_char(out, '}');
}

const struct source *config_for_copy(const struct model_config *config, uint32_t dtype,
                                     struct arena *arena, struct error *error)
{
    AUTO(rewrite_free)
    struct rewrite rewrite = {.cursor = json_cursor_on(whole_of(config->source), error),
                              .dtype = dtype ? dtype_of(dtype)->name : NULL,
                              .states_dtype = !json_text(config->settings, "model_type").size};
    if (dtype || weights_named_by(config).size) {
        rewrite_object(&rewrite, 0);
        buffer_add_char(&rewrite.out, '\n');
    } else {
        buffer_add_span(&rewrite.out, without_byte_order_mark(buffer_span(&rewrite.cursor.text)));
    }
    return rewrite.cursor.failed ? NULL : config_rewritten(config, &rewrite.out, arena, error);
}
