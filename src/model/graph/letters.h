/* Names the values of a trace for computation.txt. A step takes the first letter whose value is no
 * longer needed, so that a step which is added or removed renames little around it. */
#pragma once

#include "model/graph/resources.h"

struct lettering {
    const struct trace *trace;
    struct resources resources;
    bool *is_shown;   /* by step: it matters to a result or has an effect */
    uint32_t *letter; /* by step: 1 for "a"; 0 if nothing uses it, or it has no line */
};

/* With `wanted`, only what fills those resources is shown, and no result. */
bool letter_steps(struct lettering *lettering, const struct trace *trace,
                  const struct lettering *wanted, struct arena *arena, struct error *error);

/* Reading a variable that nothing changes needs no line, so the variable stands in for that. */
struct value shown_value(const struct lettering *lettering, struct value value);

/* How many of its inputs are shown. */
uint32_t shown_inputs(const struct step *step);

void print_letter(struct buffer *out, uint32_t letter);
