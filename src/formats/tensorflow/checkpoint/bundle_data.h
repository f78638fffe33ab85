/* Reads and verifies the pieces of a V2 checkpoint. */
#pragma once

#include "formats/tensorflow/piece.h"

extern const struct piece_kind bundle_piece_kind;

/* Whether the shard has room for the piece, as far as can be told without reading numeric data. A
 * variant's size may be overstated, so up to `*variants_left` of its elements are stepped over, and
 * counted off. */
bool bundle_piece_is_present(const struct piece *piece, uint64_t *variants_left);
