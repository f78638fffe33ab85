/* What smtool history prints. */
#pragma once

#include "analysis/history/history.h"
#include "view/people/screen.h"

bool print_history(struct buffer *out, const struct history *history, struct screen screen,
                   struct error *error);
bool print_history_as_json(struct buffer *out, const struct history *history, struct error *error);

/* A line each, without its end: what was read; and where training went wrong, if it did. */
void print_history_extent(struct buffer *out, const struct history *history);
void print_history_verdict(struct buffer *out, const struct history *history);
