/* Where a model's tensors lie in the tree. With -o nest, dots in their paths make directories
 * there. Exports and commands keep the paths of labels.h. */
#pragma once

#include "model/names/labels.h"

/* In variables/, npy/ and the other views. */
const struct name_index *placed_index(const struct model *model, struct error *error);
const struct tensor_paths *placed_paths(const struct model *model, struct error *error);

/* In by-name/. */
const struct name_index *placed_by_name_index(const struct model *model, struct error *error);
const struct tensor_paths *placed_by_name_paths(const struct model *model, struct error *error);
