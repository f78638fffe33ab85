/* Tensors that are stored as a grid of equal boxes, each by itself. */
#pragma once

#include "tensor/chunk_reader.h"
#include "tensor/tensor.h"

#define CHUNK_GRID_MAX_RANK 32

/* All that it points at outlives the tensor. */
struct chunk_grid {
    const struct source *source; /* that describes it, and is verified before anything is read */
    const int64_t *chunk_dims;   /* may be NULL if there are no chunks */
    struct chunk *chunks;        /* by number */
    size_t count;
    const struct chunk_codec *codec; /* NULL if the region of each chunk holds its elements */
    bool has_checksum;
    bool is_big_endian;
    char fill[LARGEST_ELEMENT]; /* stands for the elements of chunks that were never written */
};

/* How many chunks a full grid has. */
uint64_t chunk_grid_cells(struct shape shape, const int64_t *chunk_dims);

/* Copies the grid, which the caller has checked against the tensor. With any chunk, that has
 * at least one axis. Fails only for lack of memory. */
bool store_in_chunks(struct tensor *tensor, const struct chunk_grid *grid, struct arena *arena,
                     struct error *error);
