/* What smtool diff prints. */
#pragma once

#include "analysis/diff/diff.h"
#include "analysis/diff/signatures.h"

void print_diff(struct buffer *out, const struct diff *diff,
                const struct signature_changes *signatures);
bool print_diff_as_json(struct buffer *out, const struct diff *diff,
                        const struct signature_changes *signatures, bool with_graph, bool equal,
                        struct error *error);
