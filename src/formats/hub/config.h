/* The config beside a model's weights. Whatever is wrong with it costs no tensor. */
#pragma once

#include "model/model.h"

/* One that cannot be opened or parsed has a fault. Fails only if this attempt is to blame. */
struct model_config *config_read(struct store *store, const char *directory, const char *name,
                                 struct arena *arena, struct error *error);

/* The file that transformers is to load instead of the usual ones; or nothing. */
struct span weights_named_by(const struct model_config *config);

/* Makes it the model's, and lists its fault among the problems. */
bool config_adopt(struct model *model, struct model_config *config, struct error *error);

/* Gives the model a config if the folder of its file has one, and a library would load that file.
 */
bool config_find(struct model *model, struct error *error);

/* Sets the config's `tied` and `table_as_head`, once the model has its tensors. */
void config_find_ties(struct model *model);

/* The object that says how the weights are quantized, or NULL. Takes NULL. */
json_t *quantization_settings(const struct model_config *config);
