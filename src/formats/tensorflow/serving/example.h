/* Writes a tf.Example for a request. */
#pragma once

#include "model/needs.h"

/* An Example, or a SequenceExample of one step, that has all the features, which are sorted. `path`
 * is named if it would be past the limit. */
bool example_sample(struct sample *sample, const struct feature *features, size_t count,
                    const char *path, struct arena *arena, struct error *error);
