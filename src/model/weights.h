/* The tensors that make a model what it is, wherever it keeps them. */
#pragma once

#include "model/model.h"
#include "model/names/tensor_paths.h"

/* Those with the role weight under their paths in by-name/, and the inner weights; by path, and
 * with no `position` to rely on. Fails unless all could be listed. */
const struct tensor_paths *model_weights(const struct model *model, struct error *error);

/* A graph's strings are mostly file names and the messages of its assertions. */
static inline bool is_string_of_graph(const struct model *model, const struct tensor *tensor)
{
    return model->tensors_are_constants && tensor->dtype == DTYPE_STRING;
}
