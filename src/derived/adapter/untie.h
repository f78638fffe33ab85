/* The config of a model whose head is no longer its table of tokens. */
#pragma once

#include "model/model.h"

/* Changes that one setting, and leaves the rest of the text as it is. */
bool untie_config(struct model_config *config, struct arena *arena, struct error *error);
