/* Borrowed bytes. Names in a model may hold any byte, NUL included, so they are spans. */
#pragma once

#include "base/util.h"

#include <string.h>

struct span {
    const char *data; /* never NULL, except in a zeroed span */
    size_t size;
};

#define SPAN(literal) ((struct span){"" literal, sizeof(literal) - 1})

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline struct span span_head(struct span span, size_t size)
{
    return (struct span){span.data, MIN(size, span.size)};
}

static inline struct span span_from(struct span span, size_t start)
{
    return start < span.size ? (struct span){span.data + start, span.size - start} : SPAN("");
}

/* Unsigned byte order, a prefix first. */
static inline int span_compare(struct span a, struct span b)
{
    int order = a.size && b.size ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;
    return order ? order : ORDER(a.size, b.size);
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

static inline bool span_has_prefix(struct span span, struct span prefix)
{
    return span_equal(span_head(span, prefix.size), prefix);
}

static inline bool span_starts_with(struct span span, const char *prefix)
{
    return span_has_prefix(span, span_of(prefix));
}

static inline bool span_ends_with(struct span span, const char *suffix)
{
    size_t size = strlen(suffix);
    return span.size >= size && span_is(span_from(span, span.size - size), suffix);
}

static inline bool span_contains(struct span span, const char *text)
{
    /* memmem is slow to start, and most spans lack even the first byte. */
    const char *first = span.size ? memchr(span.data, text[0], span.size) : NULL;
    return first && memmem(first, span.size - (size_t)(first - span.data), text, strlen(text));
}

static inline bool span_contains_any(struct span span, const char *const *list)
{
    for (; *list; list++)
        if (span_contains(span, *list))
            return true;
    return false;
}

static inline bool span_ends_with_any(struct span span, const char *const *list)
{
    for (; *list; list++)
        if (span_ends_with(span, *list))
            return true;
    return false;
}

/* Removes the suffix if it is there, and says whether it was. */
static inline bool span_strip_suffix(struct span *span, const char *suffix)
{
    if (!span_ends_with(*span, suffix))
        return false;
    span->size -= strlen(suffix);
    return true;
}

/* What comes before the first separator, or everything. */
static inline struct span span_before(struct span span, char separator)
{
    const char *found = span.size ? memchr(span.data, separator, span.size) : NULL;
    return found ? span_head(span, (size_t)(found - span.data)) : span;
}

/* What comes after the last separator, or everything. */
static inline struct span span_after_last(struct span span, char separator)
{
    const char *found = span.size ? memrchr(span.data, separator, span.size) : NULL;
    return found ? span_from(span, (size_t)(found - span.data) + 1) : span;
}

/* What comes before the last slash, or nothing. */
static inline struct span span_parent(struct span path)
{
    size_t name_size = span_after_last(path, '/').size;
    return span_head(path, name_size < path.size ? path.size - name_size - 1 : 0);
}

/* Whether the span equals one of a NULL-terminated list. */
static inline bool span_among(struct span span, const char *const *list)
{
    for (; *list; list++)
        if ((!span.size || span.data[0] == **list) && span_is(span, *list))
            return true;
    return false;
}

static inline bool span_starts_with_any(struct span span, const char *const *list)
{
    for (; *list; list++)
        if (span_starts_with(span, *list))
            return true;
    return false;
}

/* Walks the parts between separators, empty ones too. Start with position 0. */
static inline bool span_next_part(struct span span, char separator, size_t *position,
                                  struct span *part)
{
    if (*position > span.size)
        return false;
    *part = span_before(span_from(span, *position), separator);
    *position += part->size + 1;
    return true;
}

/* Whether one of the parts between separators is that one. */
static inline bool span_has_part(struct span span, char separator, struct span wanted)
{
    struct span part;
    for (size_t at = 0; span_next_part(span, separator, &at, &part);)
        if (span_equal(part, wanted))
            return true;
    return false;
}

/* Comparison for qsort and bsearch over spans, or over structs that begin with one. */
int span_order(const void *a, const void *b);

/* In such items, sorted: the position of the first that is not before the key. */
size_t span_lower_bound(struct span key, const void *items, size_t count, size_t item_size);

/* In such items, sorted: the first that equals the key, or NULL. */
void *span_search(struct span key, const void *items, size_t count, size_t item_size);

/* Differs from run to run, so that no file can be built to collide. Never let it reach output. */
uint64_t span_hash(struct span span, uint64_t salt);

/* False unless it is a number of 1 to 19 digits, and nothing else. */
bool span_to_decimal(struct span digits, uint64_t *number);

/* Removes a final "_12" such as TensorFlow adds to make a name unique. */
struct span span_without_counter(struct span name);

/* A list for span_among and its relatives. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
