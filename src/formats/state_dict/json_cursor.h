/* Walks a JSON object a member at a time, so that one with a million members is never held as
 * Jansson values, and one that is cut gives those that it has. The first failure sticks. */
#pragma once

#include "io/source.h"
#include "model/json.h"

struct json_cursor {
    struct region region;
    struct error *error;
    struct buffer text;
    size_t position;
    bool is_at_first_member;
    bool failed;
    json_t *key; /* of the current member */
    json_t *value;
};

/* Reads the region, which the caller bounds, into memory. */
struct json_cursor json_cursor_on(struct region region, struct error *error);
void json_cursor_free(struct json_cursor *cursor);

/* Whether an object comes next. */
bool json_cursor_sees_object(struct json_cursor *cursor);

/* Steps into the object that has to come next. */
bool json_cursor_enter(struct json_cursor *cursor);

/* Takes the next key, which is valid until the next call; or steps out of the object, and returns
 * false. The caller then takes or enters its value. */
bool json_cursor_next(struct json_cursor *cursor, struct span *key);

/* Takes a value, which is valid until the next call. Only a string may be long. */
json_t *json_cursor_value(struct json_cursor *cursor);

/* Passes over a value of any size without decoding it, and gives its text. Only its strings and
 * brackets are checked. If it is an array or an object, `*items` is how many it holds. */
bool json_cursor_skip(struct json_cursor *cursor, struct span *text, uint64_t *items);

/* Adds the members of the object that comes next to another. Any other value is passed over. */
bool json_cursor_merge(struct json_cursor *cursor, json_t *object);

/* Whether all went well, and nothing but space is left. */
bool json_cursor_finish(struct json_cursor *cursor);
