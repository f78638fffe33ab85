/* The index by which Hugging Face's libraries spread a state dict over files:
 *
 *     {"metadata": {...}, "weight_map": {"KEY": "model-00001-of-00002.safetensors", ...}} */
#pragma once

#include "io/source.h"

#include <jansson.h>

struct mapped_key {
    struct span key;
    struct span shard;
    size_t shard_number;
    bool is_in_its_shard;
    bool is_in_any_shard;
};

/* Starts zeroed. */
struct shard_index {
    struct arena arena;
    struct buffer keys;   /* of struct mapped_key, by key */
    struct buffer shards; /* of spans, in order; each ends in a NUL */
};

void shard_index_free(struct shard_index *index);

/* Adds its metadata to that object. If it fails, the index has the keys before the damage. */
bool shard_index_read(struct shard_index *index, struct region text, json_t *metadata,
                      struct error *error);

static inline size_t shard_count(const struct shard_index *index)
{
    return BUFFER_COUNT(&index->shards, struct span);
}

static inline struct span shard_name(const struct shard_index *index, size_t number)
{
    return BUFFER_ITEMS(&index->shards, struct span)[number];
}

/* Or NULL. */
struct mapped_key *shard_index_find(const struct shard_index *index, struct span key);
