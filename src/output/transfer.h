/* Two ways to get bytes into an output. Both add what they write to `*progress`, unless that is
 * NULL. */
#pragma once

#include "output/output.h"

/* Bytes of which any thread can make any range. */
struct payload {
    uint64_t size;
    bool (*read)(void *context, uint64_t offset, char *out, size_t size, struct error *error);
    void *context;
};

/* Writes them from the start of the file, on all cores. Each byte is read once. */
bool output_fill(struct output *output, const struct payload *payload,
                 atomic_uint_least64_t *progress, struct error *error);

/* Gathers small pieces into large writes. Set the first three and zero the rest. */
struct appender {
    struct output *output;
    uint64_t offset; /* of what is pending */
    atomic_uint_least64_t *progress;
    struct buffer pending;
};

void appender_free(struct appender *appender);
bool appender_add(struct appender *appender, struct span bytes, struct error *error);
bool appender_flush(struct appender *appender, struct error *error);

static inline uint64_t appender_position(const struct appender *appender)
{
    return appender->offset + appender->pending.size;
}
