/* The box that one partition covers within a tensor, and the key that it is stored under. */
#pragma once

#include "tensor.pb-c.h"
#include "tensor/partitions.h"

/* False if the slice does not lie within the shape. */
bool box_from_slice(struct interval *box, const Tf__Slice *slice, struct shape shape);

/* Appends the key under which a checkpoint stores that slice of the tensor. */
void slice_key(struct buffer *key, struct span name, const Tf__Slice *slice);
