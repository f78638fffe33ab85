/* Writes the two files of a tensor bundle: one shard of data, and the index. */
#pragma once

#include "output/output.h"
#include "tensor/tensor.h"

struct bundle_entry {
    struct span key;
    const struct tensor *tensor;
    /* For a tensor in partitions: its fields that list them. The data is then in their entries. */
    struct span slices;
    uint64_t offset;
    uint64_t size;
    atomic_uint_least32_t crc;
};

/* Fills in where each entry lies, and its checksum. */
bool bundle_write_data(struct bundle_entry *entries, size_t count, struct output *output,
                       atomic_uint_least64_t *progress, struct error *error);

/* The entries must be in order of key. Shards after the first are taken to be empty. */
bool bundle_write_index(const struct bundle_entry *entries, size_t count, unsigned shards,
                        struct output *output, struct error *error);
