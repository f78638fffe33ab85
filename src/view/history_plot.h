/* The heat map of smtool history, in plain shapes that any viewer draws. */
#pragma once

#include "analysis/history/history.h"

/* Appends an SVG document. The history must have columns. */
bool draw_history(struct buffer *out, const struct history *history, struct error *error);
