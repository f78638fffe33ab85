/* Tensors that are stored as a grid of equal boxes, each filtered by itself. */
#pragma once

#include "formats/hdf5/chunk_reader.h"
#include "tensor/tensor_list.h"

struct chunk_grid {
    const struct source *source;
    struct kept_chunks *kept;
    const int64_t *chunk_dims; /* NULL if nothing was written */
    struct pipeline pipeline;  /* its sizes are worked out from the tensor */
    bool is_big_endian;
    char fill[LARGEST_ELEMENT]; /* stands for the elements of chunks that were never written */
};

/* Like the storages of plain.h. It copies the grid and the records, but not the dims. */
bool store_in_chunks(struct tensor_list *list, struct tensor *tensor, const struct chunk_grid *grid,
                     const struct chunk_record *records, size_t count, struct error *error);
