/* The lines of smtool match's report: weights that fared alike and differ only in the numbers in
 * their names share one. */
#pragma once

#include "analysis/match/match.h"
#include "model/names/folding.h"

/* With problems last. */
bool find_match_lines(struct folded_names *lines, const struct match *match, struct arena *arena,
                      struct error *error);

static inline const struct matched_weight *weight_of_line(const struct folded_name *line, size_t n)
{
    return line->members[n].item;
}

/* 0 if it was not measured. */
double error_of(const struct matched_weight *weight);

/* The weight of a line that has the largest error. */
const struct matched_weight *worst_of(const struct folded_name *line);
