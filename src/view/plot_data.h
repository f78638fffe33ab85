/* What a plot shows: a histogram, and the tensor as a matrix of a few thousand cells. */
#pragma once

#include "tensor/statistics.h"

#define HISTOGRAM_BINS 61 /* odd, so that zero has its own in a symmetric range */
#define MOST_CELLS_ACROSS 128
#define MOST_CELLS_DOWN 256
#define MOST_CELLS 8192

/* The tensor is a matrix whose columns are its last axis. A cell covers a block of it. */
struct plot_grid {
    uint64_t rows;
    uint64_t columns;
    uint64_t cell_height; /* in elements */
    uint64_t cell_width;
    size_t down; /* in cells */
    size_t across;
    bool is_wrapped; /* a vector, broken into rows */
};

/* From the shape alone. */
struct plot_grid plot_grid_of(const struct tensor *tensor);

struct plot_cell {
    double squares; /* of its finite values, in units of the largest magnitude in the tensor */
    double last;    /* of those, in the same units */
    uint64_t count;
    bool has_nan;
    bool has_inf;
};

struct plot_data {
    const struct statistics *statistics;
    struct plot_grid grid;
    double magnitude; /* the largest; 1 if all are zero */
    size_t bin_count; /* fewer for a few integers, so that each has its own */
    uint64_t bins[HISTOGRAM_BINS];
    struct plot_cell *cells; /* row by row */
};

/* Reads the tensor, twice if its statistics are not known yet. */
bool plot_data_gather(struct plot_data *data, const struct tensor *tensor, struct arena *arena,
                      struct error *error);
