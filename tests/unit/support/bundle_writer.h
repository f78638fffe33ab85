/* Writes V2 checkpoints with one shard. */
#pragma once

#include "formats/tensorflow/checkpoint/slice.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

#define MOST_AXES 4

struct box {
    struct interval axes[MOST_AXES];
};

/* Starts zeroed. */
struct bundle_writer {
    struct arena arena;
    struct buffer entries;
    struct buffer shard;
};

/* `elements` are in row-major order: stored bytes, or for strings an array of struct span. */
void bundle_add(struct bundle_writer *writer, struct span key, uint32_t dtype, struct shape shape,
                const void *elements);

/* The same, stored as one slice for each box. */
void bundle_add_sliced(struct bundle_writer *writer, struct span key, uint32_t dtype,
                       struct shape shape, const void *elements, const struct box *boxes,
                       size_t box_count);

/* Also frees the writer. */
void bundle_write(struct bundle_writer *writer, const char *prefix);
