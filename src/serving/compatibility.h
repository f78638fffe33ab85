/* Whether a request that TF Serving took for an old signature works with a new one. */
#pragma once

#include "model/needs.h"

/* For an input or an output that keeps its type. */
bool new_shape_breaks(enum side side, struct shape old, struct shape new);

/* For an input or an output that only the new signature has. */
bool added_tensor_breaks(enum side side, const struct signature_tensor *tensor);

/* Whether a request by some method no longer reaches the signature. */
bool new_method_breaks(const struct signature *old, const struct signature *new);

/* For two ways to parse one key of a tf.Example. */
bool new_feature_breaks(const struct feature *old, const struct feature *new);
