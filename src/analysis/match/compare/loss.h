/* What rounding has cost a weight. Every element may be within its step, and the weight be gone. */
#pragma once

#include "analysis/match/compare/layout.h"

/* `host` holds the counterpart, and may be NULL. */
struct loss loss_of(const struct deviation *deviation, const struct weight *host, bool is_vector);

/* For a confirmed pairing: says what of it rounding has wiped out, or gives NULL. */
const char *what_is_wiped_out(const struct pairing *pairing);
