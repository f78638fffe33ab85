/* Model data as Jansson values. Like Jansson's own, these return NULL when memory runs out and take
 * a NULL argument for such a failure, so that only the outermost result needs a check. */
#pragma once

#include "model/format.h"
#include "model/graph/signature.h"

#include <jansson.h>

/* JSON cannot hold bytes that are not UTF-8, so a name with any is escaped as in a TSV field. */
json_t *json_name(struct span name);

/* Empty unless the value is a string. Takes NULL. */
static inline struct span span_of_json(const json_t *value)
{
    return json_is_string(value)
               ? (struct span){json_string_value(value), json_string_length(value)}
               : SPAN("");
}

/* Empty for anything but a string. */
static inline struct span json_text(const json_t *object, const char *key)
{
    return span_of_json(json_object_get(object, key));
}

/* Hands a new reference to the arena. NULL stands for a lack of memory. */
json_t *keep_json(json_t *value, struct arena *arena, struct error *error);

/* These take over both arguments, and return the first. */
json_t *json_with_member(json_t *object, struct span key, json_t *value);
json_t *json_with_item(json_t *array, json_t *value);

/* Null unless it is known, and finite: JSON has no infinity. */
json_t *json_figure(bool is_known, double figure);
json_t *json_count(bool is_known, uint64_t count);

json_t *json_shape(struct shape shape);
json_t *json_signature(const struct signature *signature);
json_t *json_facts(const struct fact *facts, size_t count);
json_t *json_problems(const struct problems *problems);

/* Appends the value as an indented document, and releases it. */
bool json_print(struct buffer *out, json_t *value, struct error *error);

/* Appends a name as a JSON string. */
void json_print_name(struct buffer *out, struct span name);
