/* The shards of one group of weights, which are one stream of bytes. The manifest does not give
 * their sizes, so where each starts has to be worked out. */
#pragma once

#include "model/part_cache.h"
#include "tensor/tensor_list.h"

struct shard {
    const struct source *source; /* or NULL */
    const struct fault *fault;   /* why not */
    uint64_t start;              /* in the stream */
};

struct shards {
    struct source stream;
    struct shard *items;
    size_t count;
    size_t placed;            /* so many have a known start */
    const struct fault *lost; /* why the others have none */
    enum verification verification;
};

/* `paths` is the manifest's array. They start out placed end to end, up to any that is missing. */
struct shards *shards_open(const json_t *paths, struct part_cache *parts, struct error *error);

/* What they hold together. */
uint64_t shards_size(const struct shards *shards);

/* For when bytes are missing. If it is clear what size the writer gave each, places them by that,
 * and returns it. Otherwise only the first stays placed, and this returns 0. */
uint64_t shards_place_evenly(struct shards *shards);

/* Finds a range of the stream in its shard, or in the stream if it spans several. If part of it is
 * absent the result is the shard at fault and a range that passes its end, or else has no source.
 */
struct region shards_find(const struct shards *shards, uint64_t offset, uint64_t size,
                          const struct fault **fault);
