/* Datasets that are stored in chunks, each filtered by itself. */
#pragma once

#include "formats/hdf5/filters.h"
#include "tensor/chunk_grid.h"
#include "tensor/tensor_list.h"

struct chunked_dataset {
    const struct source *source;
    struct kept_chunks *kept;
    const struct dataset_record *record;
    const int64_t *chunk_dims; /* outlive the set; NULL if nothing was written */
    const struct chunk_record *chunks;
    size_t count;
};

/* Like the storages of plain.h. */
bool store_chunked_dataset(struct tensor_list *list, struct tensor *tensor,
                           const struct chunked_dataset *dataset, struct error *error);
