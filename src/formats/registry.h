/* Every format that smfs reads. */
#pragma once

#include "model/format.h"

/* Asks them all about a file. The location's format is left NULL if none wants it. */
bool formats_probe(struct store *store, const struct source *source, struct location *location,
                   struct bid *bid, struct arena *arena, struct error *error);

/* Whether any takes a file of that name for part of a model. */
bool formats_own_name(struct span name);

/* See `is_companion` in struct format. */
bool formats_is_companion(struct span name);
