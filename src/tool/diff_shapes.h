/* smtool diff --shapes */
#pragma once

#include "tool/command.h"

/* With `ignores_prefix`, names that differ only by a prefix agree. */
enum outcome compare_shapes(const struct invocation *invocation, bool ignores_prefix, bool json);
