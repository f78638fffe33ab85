/* The shape of a tensor, and the box that one partition covers within it. */
#pragma once

#include "base/arena.h"
#include "format/wire.h"
#include "tensor.pb-c.h"

#define RANK_UNKNOWN (-1)

struct shape {
    const int64_t *dims; /* -1 where unknown */
    int rank;
};

#define SHAPE_UNKNOWN ((struct shape){.rank = RANK_UNKNOWN})

/* A missing message is an unknown shape. `path` is for the message if the rank is past the limit.
 */
bool shape_from_message(struct shape *shape, const Tf__Shape *message, const char *path,
                        struct arena *arena, struct error *error);

/* The same from the wire, where an empty message is a scalar. A failure is left in the reader. */
bool shape_from_wire(struct shape *shape, struct wire message, struct arena *arena);

/* False if the shape is not fully known, or has more elements than a tensor may. */
bool shape_elements(struct shape shape, uint64_t *elements);

bool shape_equal(struct shape a, struct shape b);

/* "[784,512]", "[]" or "unknown". */
void shape_print(struct buffer *out, struct shape shape);

/* The index on each axis of an element in row-major order. */
void shape_unravel(struct shape shape, uint64_t element, int64_t *index);

/* A box has one of these for each axis. */
struct extent {
    int64_t start;
    int64_t length;
};

/* False if the slice does not lie within the shape. */
bool box_from_slice(struct extent *box, const Tf__Slice *slice, struct shape shape);

/* Appends the key under which a checkpoint stores that slice of the tensor. */
void slice_key(struct buffer *key, struct span name, const Tf__Slice *slice);
