/* What the adapter_config.json of peft says about merging. */
#pragma once

#include "model/model.h"

#define MERGE_WITH_PEFT "merge it with peft's merge_and_unload"

/* Fails unless the model is a LoRA adapter of a kind that smfs can merge. */
bool require_mergeable(const struct model *adapter, struct error *error);

/* What the product of one module's factors is multiplied by. Fails unless the config gives the
 * module that rank. */
bool scale_of_module(const struct model_config *config, struct span module, uint64_t rank,
                     float *scale, struct error *error);

/* Whether the config names that module, in a way that leaves no doubt. */
bool is_surely_targeted(const struct model_config *config, struct span module);

static inline bool config_says(const struct model_config *config, const char *flag)
{
    return json_is_true(json_object_get(config->settings, flag));
}
