/* The MessagePack file in which early releases of Orbax kept an item's tree. A leaf of it is a
 * value, or else names the zarr array that holds the value. */
#pragma once

#include "tensor/tensor_list.h"

struct placeholder {
    struct span key;
    struct span name; /* of the array */
};

/* Adds a tensor for each value, and a struct placeholder, whose texts live in the arena, for each
 * other leaf. `prefix` starts every key. If it fails, what it has added stays. */
bool aggregated_read(const struct source *source, struct span prefix, struct tensor_list *tensors,
                     struct buffer *placeholders, struct arena *arena, struct error *error);
