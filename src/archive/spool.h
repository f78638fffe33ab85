/* A nameless file that keeps inflated bytes, so that they are not inflated again. It only saves
 * time: where the disk has no room, it keeps less or nothing. One thread at a time may append, and
 * any may read. */
#pragma once

#include "base/span.h"

#include <stdatomic.h>

/* Starts zeroed. */
struct spool {
    atomic_uint_least64_t size;
    bool is_open;
    bool is_full;
    int fd;
    uint64_t room;
};

void spool_free(struct spool *spool);

/* False once it takes no more. */
bool spool_append(struct spool *spool, struct span bytes);

/* False unless it holds the whole range. */
bool spool_read(const struct spool *spool, uint64_t offset, void *out, size_t size);
