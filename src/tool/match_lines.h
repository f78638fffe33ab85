/* The lines of smtool match's report: weights that fared alike and differ only in the numbers in
 * their names share one. */
#pragma once

#include "analysis/match/match.h"

struct match_line {
    const struct matched_weight *const *weights;
    size_t count;
};

struct match_lines {
    struct buffer weights;
    struct buffer items; /* of struct match_line, with problems last */
};

/* A lack of memory is left in `items`. */
struct match_lines match_lines_of(const struct match *match);
void match_lines_free(struct match_lines *lines);
