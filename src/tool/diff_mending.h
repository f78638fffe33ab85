/* What smtool diff --shapes says of names that differ by a prefix. The model is A. */
#pragma once

#include "analysis/diff/fit.h"
#include "tool/command.h"

/* The smtool edit command that mends them, quoted for a shell; nothing if there is none. */
void print_mending_command(struct buffer *out, const struct fit *fit, const struct model *model,
                           const struct invocation *invocation);

/* How they differ, and then what leads to the command, or why there is none. */
void print_mending_advice(struct buffer *out, const struct fit *fit, const struct model *model);
