/* The storage of a zarr array. Opening finds its pieces, and the first read looks into them. */
#pragma once

#include "formats/orbax/frames.h"
#include "formats/orbax/key_store.h"
#include "formats/orbax/zarr.h"

struct stored_array {
    struct zarr_array zarr;
    const struct source *metadata;
    struct frames *frames;
    bool stores_zeros; /* so a chunk that is absent has been lost, and does not stand for zeros */

    /* store_array fills in the rest. */
    struct chunk *pieces; /* by number */
    size_t count;
    bool has_checksum;
};

/* `prefix` starts the keys of the array, which has elements, and outlives the set. If this fails
 * with a permanent error, that is the tensor's fault. */
bool store_array(struct tensor *tensor, struct stored_array *array, struct key_store *store,
                 struct span prefix, struct error *error);

/* Whether zeros stand in for pieces that are absent. */
bool array_has_gaps(const struct stored_array *array);
