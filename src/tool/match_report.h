/* What smtool match prints. */
#pragma once

#include "analysis/match/match.h"
#include "view/people/screen.h"

bool print_match(struct buffer *out, const struct match *match, struct screen screen,
                 struct error *error);

/* A lack of memory is left in the buffer. */
void print_match_as_json(struct buffer *out, const struct match *match, struct error *error);
