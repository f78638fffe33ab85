/* Reads a meta graph's signatures. */
#pragma once

#include "formats/protobuf/wire.h"
#include "model/graph/signature.h"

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
