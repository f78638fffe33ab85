/* What a meta graph can be called with, and what it returns. */
#pragma once

#include "format/shape.h"
#include "format/wire.h"

struct signature_tensor {
    struct span key;
    struct span name; /* of the tensor in the graph; empty if it has components */
    uint32_t dtype;
    struct shape shape;
    bool has_components; /* it is sparse or composite */
    const struct span *components;
    size_t component_count;
};

enum side {
    SIDE_INPUTS,
    SIDE_OUTPUTS
};

struct signature {
    struct span key;
    struct span method_name;
    struct {
        struct signature_tensor *tensors; /* by key */
        size_t count;
    } sides[2];
};

/* Counts what an outline holds against its limit. Fails the reader past that. */
bool outline_spend(size_t *spent, size_t entries, struct reader *reader);

/* Appends a struct signature for an entry in a meta graph's map of them. */
bool signature_read(struct wire entry, struct buffer *signatures, size_t *spent,
                    struct arena *arena);

/* Appends those of a session bundle, in the form that TF Serving gave them. */
bool session_bundle_signatures_read(struct wire message, struct buffer *signatures, size_t *spent,
                                    struct arena *arena);

/* Sorts the entries of a protobuf map, which are structs that begin with their key. Of equal keys
 * the last one stays. Returns them, in the arena, and empties the buffer. */
void *map_settle(struct buffer *entries, size_t entry_size, size_t *count, struct arena *arena,
                 struct error *error);
