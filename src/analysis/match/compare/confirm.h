/* Compares every element of a pairing: in tiles, on all cores, and in bounded memory. */
#pragma once

#include "analysis/match/compare/layout.h"

/* Fills in the deviation, and returns whether nothing differs. If something cannot be read, the
 * deviation has compared nothing. Any thread may call it. */
bool pairing_confirm(struct pairing *pairing);

/* Confirms a list of pairings that the progress bar does not expect yet. Returns their number, or 0
 * if the workspace has failed. */
size_t pairings_confirm(struct workspace *work, struct buffer *list);
