/* -o minus=OTHER */
#pragma once

#include "model/model.h"

/* Replaces `*model` by its float weights, each less its namesake in the model at that path. */
bool subtract_model(struct model **model, const char *other_path, struct error *error);
