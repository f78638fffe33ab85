/* A deflate stream as a source. */
#pragma once

#include "archive/inflater.h"
#include "archive/spool.h"

struct inflated {
    struct source source;
    struct deflate_stream stream;
    struct spool spool;
    atomic_uint_least64_t cost; /* bytes inflated so far, each time counted */
    atomic_bool is_spooling;
};

/* `size` is what the stream is said to give. Where it gives less, reads fail. */
struct inflated *inflated_open(struct deflate_stream stream, uint64_t size, const char *path,
                               struct arena *arena, struct error *error);

/* The most that so many bytes may inflate to. */
uint64_t inflation_limit(uint64_t packed_size);
bool fail_inflation(const char *path, uint64_t limit, struct error *error);

/* Fills the spool up to `end`, or as far as it has room. For one thread at a time. */
bool inflated_spool(struct inflated *inflated, uint64_t end, struct error *error);
