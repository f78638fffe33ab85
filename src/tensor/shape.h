/* The shape of a tensor. */
#pragma once

#include "base/arena.h"

#define RANK_UNKNOWN (-1)

struct shape {
    const int64_t *dims; /* -1 where unknown */
    int rank;
};

#define SHAPE_UNKNOWN ((struct shape){.rank = RANK_UNKNOWN})

/* Copies the dimensions into the arena. Past LIMIT_RANK it fails, naming the path, and reads none.
 */
bool shape_keep(struct shape *shape, const int64_t *dims, size_t rank, const char *path,
                struct arena *arena, struct error *error);

/* False if the shape is not fully known, or has more elements than a tensor may. */
bool shape_elements(struct shape shape, uint64_t *elements);

/* No real model comes near the cap, but a few filled constants can claim anything. */
static inline uint64_t add_elements(uint64_t total, uint64_t elements)
{
    return MIN(total + elements, (uint64_t)INT64_MAX);
}

/* By rank, and then by dimensions. */
int shape_compare(struct shape a, struct shape b);

bool shape_equal(struct shape a, struct shape b);

/* "[784,512]", "[]" or "unknown". */
void shape_print(struct buffer *out, struct shape shape);

/* "float32 [784,512]" */
void typed_shape_print(struct buffer *out, uint32_t dtype, struct shape shape);

/* The index on each axis of an element in row-major order. */
void shape_unravel(struct shape shape, uint64_t element, int64_t *index);
