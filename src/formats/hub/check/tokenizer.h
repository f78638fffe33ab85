/* Whether a tokenizer can give an id that the model has no row for. */
#pragma once

#include "formats/hub/check/sections.h"
#include "model/model.h"

/* Adds tokenizer_mismatch, and a warning for each file of the tokenizer that cannot be read. */
bool check_tokenizer(const struct model *model, struct stored_weights weights,
                     struct problems *problems, struct error *error);
