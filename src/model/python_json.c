#include "model/python_json.h"

#include "base/escape.h"
#include "base/limits.h"
#include "model/json.h"
#include "model/shared_json.h"

#include <ctype.h>

static bool is_surrogate_escape(struct span text, const char *third_digits)
{
    return text.size >= 6 && span_starts_with(text, "\\u") &&
           tolower((uint8_t)text.data[2]) == 'd' && text.data[3] &&
           strchr(third_digits, tolower((uint8_t)text.data[3]));
}

/* Python lets half of a surrogate pair stand alone. Returns the length of the string. */
static size_t copy_string(struct buffer *out, struct span text)
{
    size_t at = 1, copied = 0;
    while (at < text.size && text.data[at] != '"') {
        struct span rest = span_from(text, at);
        if (*rest.data != '\\') {
            at++;
        } else if (is_surrogate_escape(rest, "89ab") &&
                   is_surrogate_escape(span_from(rest, 6), "cdef")) {
            at += 12;
        } else if (is_surrogate_escape(rest, "89abcdef")) {
            buffer_add(out, text.data + copied, at - copied);
            buffer_add_text(out, "\\ufffd");
            copied = at += 6;
        } else {
            at += 2;
        }
    }
    struct span string = span_head(text, at + 1);
    buffer_add_span(out, span_from(string, copied));
    return string.size;
}

static bool is_word_byte(char byte)
{
    return isalnum((uint8_t)byte) || byte == '-' || byte == '+' || byte == '.';
}

static bool is_huge_integer(struct span word)
{
    struct span digits = span_from(word, *word.data == '-');
    for (size_t i = 0; i < digits.size; i++)
        if (!isdigit((uint8_t)digits.data[i]))
            return false;
    struct span largest = SPAN("9223372036854775807");
    return digits.size > largest.size ||
           (digits.size == largest.size && span_compare(digits, largest) > 0);
}

/* A number that Jansson cannot hold becomes a string. Returns the length of the word. */
static size_t copy_word(struct buffer *out, struct span text)
{
    struct span word = span_head(text, 1);
    while (word.size < text.size && is_word_byte(text.data[word.size]))
        word.size++;
    if (span_among(word, (const char *const[]){"NaN", "Infinity", "-Infinity", NULL}) ||
        is_huge_integer(word))
        buffer_printf(out, "\"%.*s\"", (int)word.size, word.data);
    else
        buffer_add_span(out, word);
    return word.size;
}

/* Returns roughly how many values there are, each of which costs Jansson some memory. */
static size_t make_strict(struct buffer *out, struct span text)
{
    size_t values = 0;
    for (size_t size; text.size; text = span_from(text, size)) {
        if (*text.data == '"') {
            size = copy_string(out, text);
        } else if (is_word_byte(*text.data)) {
            size = copy_word(out, text);
        } else {
            values += *text.data == ',' || *text.data == '[' || *text.data == '{';
            buffer_add_char(out, *text.data);
            size = 1;
        }
    }
    return values;
}

bool config_size_fits(uint64_t size, const char *path, struct error *error)
{
    return size <= LIMIT_CONFIG_BYTES ||
           fail_over_limit(error, path, LIMIT_CONFIG_BYTES, "bytes of JSON");
}

bool refuse_utf16(struct span text, const char *path, struct error *error)
{
    return !span_starts_with_any(text, WORDS("\xFF\xFE", "\xFE\xFF")) ||
           fail(error, ERROR_UNSUPPORTED, "%s is in UTF-16; save it as UTF-8", path);
}

static bool translate(struct buffer *strict, struct span text, const char *path,
                      struct error *error)
{
    text = without_byte_order_mark(text);
    if (!refuse_utf16(text, path, error) || !config_size_fits(text.size, path, error))
        return false;
    if (make_strict(strict, text) > LIMIT_CONFIG_VALUES)
        return fail_over_limit(error, path, LIMIT_CONFIG_VALUES, "values in its JSON");
    return buffer_ok(strict, error);
}

static bool translate_source(struct buffer *strict, const struct source *source,
                             struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    if (!config_size_fits(source->size, source->path, error))
        return false;
    char *room = buffer_room(&text, source->size);
    if (!room)
        return fail_memory(error);
    return source_read(source, 0, room, source->size, error) && source_verify(source, error) &&
           translate(strict, (struct span){room, source->size}, source->path, error);
}

static json_t *load(struct span strict, const char *path, struct arena *arena, struct error *error)
{
    json_error_t cause = {0};
    json_t *value = json_loadb(strict.data, strict.size, JSON_ALLOW_NUL | JSON_DECODE_ANY, &cause);
    /* Jansson gives no text for most failures to allocate. */
    if (value || !*cause.text || json_error_code(&cause) == json_error_out_of_memory)
        return keep_json(value, arena, error);
    error_set(error, ERROR_DAMAGED,
              "%s is damaged: line %d of its JSON is invalid (%s); " COPY_AGAIN, path, cause.line,
              show(span_of(cause.text)).text);
    return NULL;
}

static json_t *load_shared(struct span strict, const char *path, struct arena *arena,
                           struct error *error)
{
    json_t *value = json_load_shared(strict);
    return value ? keep_json(value, arena, error) : load(strict, path, arena, error);
}

json_t *python_json_parse(struct span text, const char *path, struct arena *arena,
                          struct error *error)
{
    AUTO(buffer_free) struct buffer strict = {0};
    if (!translate(&strict, text, path, error))
        return NULL;
    return load(buffer_span(&strict), path, arena, error);
}

json_t *python_json_read(const struct source *source, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer strict = {0};
    if (!translate_source(&strict, source, error))
        return NULL;
    return load(buffer_span(&strict), source->path, arena, error);
}

json_t *python_json_parse_shared(struct span text, const char *path, struct arena *arena,
                                 struct error *error)
{
    AUTO(buffer_free) struct buffer strict = {0};
    if (!translate(&strict, text, path, error))
        return NULL;
    return load_shared(buffer_span(&strict), path, arena, error);
}

json_t *python_json_read_shared(const struct source *source, struct arena *arena,
                                struct error *error)
{
    AUTO(buffer_free) struct buffer strict = {0};
    if (!translate_source(&strict, source, error))
        return NULL;
    return load_shared(buffer_span(&strict), source->path, arena, error);
}
