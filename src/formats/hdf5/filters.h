/* Undoes the filters that a chunk was written through. */
#pragma once

#include "base/buffer.h"
#include "formats/hdf5/protocol.h"

struct pipeline {
    uint16_t filters[HDF5_MAX_FILTERS]; /* in the order of writing */
    size_t count;
    size_t element_size;
    size_t chunk_size; /* before any filter */
};

enum unfiltered {
    UNFILTERED_WELL,
    UNFILTERED_BAD_CHECKSUM,
    UNFILTERED_MALFORMED,
    UNFILTERED_NO_MEMORY,
};

/* Replaces the stored bytes with the chunk's own. `skipped` has a bit for each filter. */
enum unfiltered pipeline_undo(const struct pipeline *pipeline, uint32_t skipped, bool verify,
                              struct buffer *bytes);

bool pipeline_has_checksum(const struct pipeline *pipeline);

/* The most that a chunk can take, stored or between two filters. */
size_t pipeline_bound(const struct pipeline *pipeline);
