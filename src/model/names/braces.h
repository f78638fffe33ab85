/* Writes a choice of tokens: "{gate,up}", "{0..3,7}", "{0..30..2}" or "{,_1}". */
#pragma once

#include "base/buffer.h"
#include "model/names/natural.h"

/* The tokens are of one kind, in natural order, and `stride` bytes apart. One alone gets no braces.
 * Of very many scattered numbers, the middle is left out. */
void print_in_braces(struct buffer *out, const struct name_token *tokens, size_t count,
                     size_t stride);
