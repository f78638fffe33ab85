/* The sources of uses. Each fills in only those that have no evidence yet. */
#pragma once

#include "model/use.h"

/* It also overrules any other evidence for a weight that no output depends on. */
bool uses_from_graph(struct uses *uses, const struct model *model, struct arena *arena,
                     struct error *error);

/* A converter makes up the names of constants, so their scopes alone say nothing. */
bool uses_from_names(struct uses *uses, const struct tensor_label *labels, bool are_constants,
                     struct error *error);
