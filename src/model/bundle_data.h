/* Reads and verifies the pieces of a V2 checkpoint. See piece.h for each call. */
#pragma once

#include "model/piece.h"

bool bundle_open_piece(struct open_piece *open, struct piece *piece, struct error *error);
bool bundle_read_piece(struct piece *piece, uint64_t first, size_t count, void *out,
                       enum verification verification, struct error *error);
bool bundle_verify_piece(struct piece *piece, atomic_uint_least64_t *progress, struct error *error);

/* Whether the shard has room for the piece, as far as can be told without reading numeric data. A
 * variant's size may be overstated, so up to `*patience` of its elements are stepped over, and
 * counted off. */
bool bundle_piece_is_present(const struct piece *piece, uint64_t *patience);
