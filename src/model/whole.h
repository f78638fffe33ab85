/* Whether a model is all there. Every view and command takes the answer from here. Neither function
 * reads data: a tensor whose values are wrong or in doubt fails when it is read. */
#pragma once

#include "model/model.h"

/* Fails, with the cause, if the model may have tensors that are not in its list. A copy of such a
 * model would not show what it lacks. */
bool model_require_listed(const struct model *model, struct error *error);

/* Also fails if a file ends before the tensors in it, is missing, or is only a pointer. Such a
 * model equals no other.
 */
bool model_require_whole(const struct model *model, struct error *error);
