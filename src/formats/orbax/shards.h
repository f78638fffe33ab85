/* The shards of zarr 3: chunks, and an index of where each lies. */
#pragma once

#include "formats/orbax/zarr.h"

/* How many entries the index of each shard has. */
uint64_t chunks_per_shard(const struct zarr_array *array);

/* Reads the index of a shard, whose number is that among the pieces. Appends a struct chunk for
 * each of its chunks that is stored and lies within the array. */
bool shard_list(const struct zarr_array *array, const struct chunk *shard, bool verifies,
                struct buffer *chunks, struct error *error);
