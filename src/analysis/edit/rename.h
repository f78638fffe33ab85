/* Renames a tensor, or all below a scope. */
#pragma once

#include "formats/writing/writer.h"

/* An empty `old` is the scope of all, and an empty `new` removes a scope. Adds the number of
 * tensors below `old` to `*matched`. Fails if two paths collide. */
bool rename_tensors(struct tensor_edit **tensors, size_t count, struct span old, struct span new,
                    size_t *matched, struct arena *arena, struct error *error);

/* Points the name at a copy of the new one, unless that is empty or too long. */
bool take_new_name(struct span *name, const struct buffer *renamed, struct arena *arena,
                   struct error *error);

/* Fails if two have one path. Sorts them. */
bool check_distinct(struct tensor_edit **tensors, size_t count, struct error *error);
