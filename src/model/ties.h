/* Tensors that are one array under several names, as an embedding and the head often are. */
#pragma once

#include "model/model.h"

/* The bytes that a tensor may share with others; a zeroed region if sharing would mean nothing. */
struct region shareable_place(const struct model *model, const struct tensor *tensor);

/* Whether they are the same elements in the same order. */
bool are_tied(const struct model *model, const struct tensor *a, const struct tensor *b);

/* For each of model_tensors: the tensor that it is tied to, and that counts for both; or NULL. */
const struct tensor *const *model_ties(const struct model *model, struct error *error);
