/* What a tensor is for, where a file says no more than its name. */
#pragma once

#include "model/format.h"

/* In a file's metadata, this and a tensor's key are the key of that tensor's role. */
#define ROLE_KEY_PREFIX "smfs.role:"

/* A format's `label`, for one whose own is a struct state_dict: a recorded role goes before words.
 */
bool label_as_recorded(const struct model *model, const struct tensor_set *set,
                       struct tensor_label *labels, struct arena *arena, struct error *error);

/* A format's `label`. */
bool label_by_key(const struct model *model, const struct tensor_set *set,
                  struct tensor_label *labels, struct arena *arena, struct error *error);
