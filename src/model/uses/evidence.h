/* The sources of uses. Each fills in only those that have no evidence yet. */
#pragma once

#include "model/use.h"

/* Whether its tensors are the constants of its graph, and not variables. */
static inline bool model_holds_constants(const struct model *model)
{
    return model->tensors_are_constants || model->tensors_include_operands;
}

/* It also overrules any other evidence for a weight that no output depends on. */
bool uses_from_graph(struct uses *uses, const struct model *model, struct arena *arena,
                     struct error *error);

/* A converter makes up the names of constants, so their scopes alone say nothing. */
bool uses_from_names(struct uses *uses, const struct tensor_label *labels, bool are_constants,
                     struct error *error);
