/* The box that one partition covers within a tensor, and the key that it is stored under. */
#pragma once

#include "tensor.pb-c.h"
#include "tensor/shape.h"

/* A box has one of these for each axis. */
struct extent {
    int64_t start;
    int64_t length;
};

/* False if the slice does not lie within the shape. */
bool box_from_slice(struct extent *box, const Tf__Slice *slice, struct shape shape);

/* Appends the key under which a checkpoint stores that slice of the tensor. */
void slice_key(struct buffer *key, struct span name, const Tf__Slice *slice);
