#include "formats/state_dict/json_cursor.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "model/python_json.h"

#include <inttypes.h>

struct json_cursor json_cursor_on(struct region region, struct error *error)
{
    struct json_cursor cursor = {region, error};
    char *text = buffer_room(&cursor.text, region.size);
    cursor.failed = !buffer_ok(&cursor.text, error) ||
                    !source_read(region.source, region.offset, text, region.size, error);
    cursor.text.size = cursor.failed ? 0 : region.size;
    if (span_starts_with(buffer_span(&cursor.text), BYTE_ORDER_MARK))
        cursor.position = strlen(BYTE_ORDER_MARK);
    return cursor;
}

void json_cursor_free(struct json_cursor *cursor)
{
    buffer_free(&cursor->text);
    json_decref(cursor->key);
    json_decref(cursor->value);
}

static bool malformed(struct json_cursor *cursor)
{
    if (!cursor->failed)
        error_set(cursor->error, ERROR_DAMAGED,
                  "%s is damaged: its JSON %s at byte %" PRIu64 "; " COPY_AGAIN,
                  cursor->region.source->path,
                  cursor->position < cursor->text.size ? "is malformed" : "ends too early",
                  cursor->region.offset + cursor->position);
    cursor->failed = true;
    return false;
}

/* The next character that is no space, or EOF. */
static int peek(struct json_cursor *cursor)
{
    for (; !cursor->failed && cursor->position < cursor->text.size; cursor->position++) {
        unsigned char next = (unsigned char)cursor->text.data[cursor->position];
        if (next != ' ' && next != '\n' && next != '\r' && next != '\t')
            return next;
    }
    return EOF;
}

static bool accept(struct json_cursor *cursor, char wanted)
{
    bool is_next = peek(cursor) == wanted;
    cursor->position += is_next;
    return is_next;
}

static json_t *take(struct json_cursor *cursor, json_t **slot)
{
    json_decref(*slot);
    *slot = NULL;
    size_t longest = peek(cursor) == '"' ? SIZE_MAX : LIMIT_JSON_MEMBER_BYTES;
    struct span rest = span_head(span_from(buffer_span(&cursor->text), cursor->position), longest);
    if (cursor->failed)
        return NULL;
    json_error_t outcome;
    *slot = json_loadb(rest.data, rest.size,
                       JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &outcome);
    cursor->position += (size_t)outcome.position;
    if (*slot)
        return *slot;
    if ((size_t)outcome.position >= longest)
        cursor->failed = !fail_over_limit(cursor->error, cursor->region.source->path, longest,
                                          "bytes in one JSON value");
    else if (!outcome.text[0] || json_error_code(&outcome) == json_error_out_of_memory)
        cursor->failed = !fail_memory(cursor->error);
    malformed(cursor);
    return NULL;
}

bool json_cursor_sees_object(struct json_cursor *cursor)
{
    return peek(cursor) == '{';
}

bool json_cursor_enter(struct json_cursor *cursor)
{
    cursor->is_at_first_member = true;
    return accept(cursor, '{') || malformed(cursor);
}

bool json_cursor_next(struct json_cursor *cursor, struct span *key)
{
    bool is_first = cursor->is_at_first_member;
    cursor->is_at_first_member = false;
    cursor->failed = cursor->failed || !keep_going(cursor->error);
    if (accept(cursor, '}'))
        return false;
    if (!(is_first || accept(cursor, ',')) || peek(cursor) != '"' || !take(cursor, &cursor->key) ||
        !accept(cursor, ':'))
        return malformed(cursor);
    *key = span_of_json(cursor->key);
    return true;
}

json_t *json_cursor_value(struct json_cursor *cursor)
{
    return take(cursor, &cursor->value);
}

static bool skip_string(struct json_cursor *cursor)
{
    for (size_t at = cursor->position + 1; at < cursor->text.size; at++) {
        if (cursor->text.data[at] == '"') {
            cursor->position = at + 1;
            return true;
        }
        at += cursor->text.data[at] == '\\';
    }
    cursor->position = cursor->text.size;
    return malformed(cursor);
}

static bool ends_value(int next)
{
    return next == EOF || next == ',' || next == ']' || next == '}';
}

bool json_cursor_skip(struct json_cursor *cursor, struct span *text, uint64_t *items)
{
    int next = peek(cursor);
    size_t start = cursor->position;
    size_t end = start;
    size_t depth = 0;
    *items = 0;
    for (; next != EOF && (depth || !ends_value(next)); next = peek(cursor)) {
        bool starts_item = *items ? next == ',' : !ends_value(next);
        *items += depth == 1 && starts_item;
        depth += next == '[' || next == '{';
        depth -= next == ']' || next == '}';
        if (next != '"')
            cursor->position++;
        else if (!skip_string(cursor))
            return false;
        end = cursor->position;
    }
    *text = span_from(span_head(buffer_span(&cursor->text), end), start);
    return (!depth && text->size) || malformed(cursor);
}

bool json_cursor_merge(struct json_cursor *cursor, json_t *object)
{
    if (!json_cursor_sees_object(cursor))
        return json_cursor_value(cursor);
    json_cursor_enter(cursor);
    size_t structured_bytes = 0;
    for (struct span key; json_cursor_next(cursor, &key);) {
        size_t start = cursor->position;
        if (!json_cursor_value(cursor))
            return false;
        /* Text takes about as much memory as in the file, but all else many times that. */
        structured_bytes += json_is_string(cursor->value) ? 1 : cursor->position - start;
        if (structured_bytes > LIMIT_JSON_MEMBER_BYTES)
            cursor->failed = !fail_over_limit(cursor->error, cursor->region.source->path,
                                              LIMIT_JSON_MEMBER_BYTES, "bytes in one JSON value");
        else if (json_object_setn(object, key.data, key.size, cursor->value))
            cursor->failed = !fail_memory(cursor->error);
    }
    return !cursor->failed;
}

bool json_cursor_finish(struct json_cursor *cursor)
{
    return peek(cursor) == EOF ? !cursor->failed : malformed(cursor);
}
