#pragma once

#include "model/model.h"

/* Warns of each file beside the weights that a library would load and could not, unless the
 * problems name it already. */
bool check_loaded_files(const struct model *model, struct problems *problems, struct error *error);

/* For a model without a config: warns if the folder shows that transformers has saved one. */
bool check_lost_config(const struct model *model, struct problems *problems, struct error *error);
