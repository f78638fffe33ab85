/* smtool diff --shapes */
#pragma once

#include "tool/command.h"

/* With `by_name`, keys never serve for names, and names that differ only by a prefix agree. */
enum outcome compare_shapes(const struct invocation *invocation, bool by_name, bool json);
