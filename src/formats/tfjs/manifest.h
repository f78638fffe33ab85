/* The weights of a manifest: groups of entries, whose bytes follow one another in the group's
 * shards. */
#pragma once

#include "model/model.h"

/* Fills the model's tensors. `groups` is the manifest's array. */
bool manifest_read(struct model *model, const json_t *groups, const char *path,
                   struct error *error);

/* Gives the role of optimizer to what the manifest says is that. */
void manifest_label(const json_t *groups, const struct tensor_set *set,
                    struct tensor_label *labels);
