/* An HDF5 file driver that gets its bytes from the parent, so that the file may lie anywhere. */
#pragma once

#include "formats/hdf5/protocol.h"

#include <hdf5.h>

/* libhdf5 is told the size that the file claims, so that it lists what is left of a cut one. */
hid_t driver_open_file(uint64_t size, uint64_t claimed_size);

/* Finds the chunk that starts at those coordinates, without reading it. */
bool driver_find_chunk(hid_t dataset, const hsize_t *start, struct chunk_record *chunk);
