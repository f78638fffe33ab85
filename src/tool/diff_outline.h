/* What smtool diff prints for a person: folded lines, the largest drift first, and a total. */
#pragma once

#include "analysis/diff/diff.h"
#include "analysis/diff/signatures.h"
#include "view/people/text_table.h"

/* Its columns are the change, the names, and what there is to say. */
struct text_table diff_table(void);

enum tint tint_of_change(enum change change);

/* The lines about tensors. */
bool print_diff_outline(struct buffer *out, const struct diff *diff, struct screen screen,
                        struct error *error);

/* One line, without a line break. */
void print_diff_total(struct buffer *out, const struct diff *diff,
                      const struct signature_changes *signatures);
