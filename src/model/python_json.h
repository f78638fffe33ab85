/* JSON as Python writes it, which Jansson alone would refuse. */
#pragma once

#include "io/source.h"

#include <jansson.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static inline struct span without_byte_order_mark(struct span text)
{
    return span_from(text, span_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
}

/* NaN, Infinity and -Infinity become strings. The result lives as long as the arena. `path` is for
 * messages. */
json_t *python_json_parse(struct span text, const char *path, struct arena *arena,
                          struct error *error);

/* As python_json_parse, from a whole source whose checksum holds. */
json_t *python_json_read(const struct source *source, struct arena *arena, struct error *error);

/* For large JSON that repeats itself. Parts that are spelled alike may be one value, so a change to
 * one may show in others. */
json_t *python_json_parse_shared(struct span text, const char *path, struct arena *arena,
                                 struct error *error);
json_t *python_json_read_shared(const struct source *source, struct arena *arena,
                                struct error *error);

/* Fails if JSON of that size is past the limit. */
bool config_size_fits(uint64_t size, const char *path, struct error *error);

/* Fails for text that Windows has saved as UTF-16. */
bool refuse_utf16(struct span text, const char *path, struct error *error);
