/* Reads elements that are scattered regularly over a source, in few and large reads. */
#pragma once

#include "io/source.h"

/* Axes of length 1 are left out, and no tensor has enough elements for more than this of others. */
#define MOST_AXES 64

struct axis {
    uint64_t length;
    uint64_t stride; /* in bytes */
};

/* The caller has checked that all its elements lie within the source. */
struct lattice {
    const struct source *source;
    uint64_t offset; /* of the first element */
    size_t element_size;
    const struct axis *axes;
    int rank;
};

/* Puts one of several shares of them in their places in `out`, which is row-major. */
bool gather(struct lattice lattice, unsigned share, unsigned shares, char *out,
            struct error *error);
