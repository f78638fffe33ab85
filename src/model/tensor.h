/* A tensor is read(offset, size) over its logical bytes: row-major, little-endian, partitions
 * joined. Where and how it is stored, and its checksums, stay behind that. Any thread may read. */
#pragma once

#include "base/memo.h"
#include "format/dtype.h"
#include "format/shape.h"

#include <stdatomic.h>

enum verification {
    VERIFY_AS_READ, /* a partial read costs only its bytes; the one that completes a tensor judges
                     */
    VERIFY_FIRST,   /* no byte is served before the whole has been verified */
    VERIFY_NEVER,
};

enum origin {
    ORIGIN_BUNDLE,
    ORIGIN_V1,
    ORIGIN_GRAPH
};

/* A checkpoint, or the constants of a graph. */
struct tensor_set {
    struct memo *memo;
    const char *path; /* of the index or the graph */
    enum origin origin;
    enum verification verification;
    bool big_endian;
    bool incomplete; /* tensors are missing from the list, because a file could not be read */
    const struct tensor *tensors; /* by key */
    size_t count;
    const struct shard *shards;
    size_t shard_count;
};

struct tensor {
    struct span key;
    struct shape shape;
    uint64_t elements;
    const struct tensor_set *set;
    const struct fault
        *fault; /* set if its description makes no sense, so that it cannot be read */
    struct piece *pieces;
    uint32_t piece_count;
    uint32_t dtype;
    uint32_t element_size; /* 0 for strings and variants */
};

static inline const struct dtype *tensor_dtype(const struct tensor *tensor)
{
    return dtype_of(tensor->dtype);
}

static inline size_t tensor_number(const struct tensor *tensor)
{
    return (size_t)(tensor - tensor->set->tensors);
}

static inline const struct tensor *tensor_find(const struct tensor_set *set, struct span key)
{
    return span_search(key, set->tensors, set->count, sizeof *set->tensors);
}

/* Reads no data, except the lengths of strings and variants. */
bool tensor_size(const struct tensor *tensor, uint64_t *size, struct error *error);

/* Roughly how many bytes reading it takes, without reading any. */
uint64_t tensor_cost(const struct tensor *tensor);

/* The range must lie within the size. */
bool tensor_read(const struct tensor *tensor, uint64_t offset, void *out, size_t size,
                 struct error *error);

/* One or more elements of a fixed size, from a tensor without a fault. A caller that asks for less
 * verification than the set does has to make up for it. */
bool tensor_read_elements(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                          enum verification verification, struct error *error);

/* Reads a range of any size a chunk at a time. A chunk holds whole elements if the range does. */
typedef void chunk_visitor(void *context, uint64_t offset, const char *chunk, size_t size);
bool tensor_scan(const struct tensor *tensor, uint64_t offset, uint64_t size, chunk_visitor *visit,
                 void *context, struct error *error);

/* Checks everything that can be checked, on all cores. Adds to `*progress`, unless that is NULL, up
 * to tensor_cost. */
bool tensor_verify(const struct tensor *tensor, atomic_uint_least64_t *progress,
                   struct error *error);

/* The CRC32C of the logical bytes, if the index gives it. */
bool tensor_indexed_crc32c(const struct tensor *tensor, uint32_t *crc);

/* The same, reading the tensor once if need be. */
bool tensor_crc32c(const struct tensor *tensor, uint32_t *crc, struct error *error);
