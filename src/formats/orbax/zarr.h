/* What zarr's metadata says of an array, in version 2 or 3. */
#pragma once

#include "model/json.h"
#include "tensor/chunk_grid.h"

#define ZARR2_METADATA ".zarray"
#define ZARR3_METADATA "zarr.json"

/* A scalar has no axes in `shape`, and one of length 1 in all else. */
struct zarr_array {
    uint32_t dtype;
    struct shape shape;
    struct shape grid_shape;
    const int64_t *piece_dims; /* of what lies under one key: a chunk, or a shard of chunks */
    const int64_t *chunk_dims;
    const char *obstacle; /* why it cannot be read, to follow "tensor KEY"; or NULL */

    bool has_key_prefix; /* the keys of its pieces start with "c" */
    char separator;      /* in those keys */
    bool is_big_endian;
    bool is_compressed;
    bool fills_with_zeros;

    bool is_sharded;
    bool index_is_first;
    bool index_has_checksum;
};

/* Fails if the metadata is damaged. `what` names it in messages. */
bool zarr_describe(struct zarr_array *array, const json_t *metadata, const char *what,
                   struct arena *arena, struct error *error);

/* For the key of a piece, without the array's name and slash. False if it is no such key. */
bool zarr_piece_number(const struct zarr_array *array, struct span key, uint64_t *number);
void zarr_print_piece_key(struct buffer *out, const struct zarr_array *array, uint64_t number);

/* The place of a piece in the grid of pieces. */
void zarr_piece_index(const struct zarr_array *array, uint64_t number, int64_t *index);

/* A chunk at the edge is padded to this size too. */
uint64_t zarr_chunk_size(const struct zarr_array *array);

/* From NumPy's name or code for a type of numbers; DTYPE_OBJECT for any other. */
uint32_t zarr_dtype(struct span name);
