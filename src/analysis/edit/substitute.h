/* Renames tensors by a regular expression. */
#pragma once

#include "formats/writing/writer.h"

/* `argument` is REGEX=TEXT. Each match in a path gives way to the text, in which \1 to \9 stand for
 * the groups. Adds the number of tensors with a match to `*matched`. Fails if two paths collide. */
bool substitute_names(struct tensor_edit **tensors, size_t count, const char *argument,
                      size_t *matched, struct arena *arena, struct error *error);
