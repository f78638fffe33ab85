/* SavedModels, checkpoints and graphs. */
#pragma once

#include "formats/tensorflow/location.h"
#include "model/format.h"

extern const struct format tensorflow_format;

/* The neutral location of those files, with a copy of them in the arena. */
bool location_from_tf(struct location *location, struct store *store,
                      const struct tf_location *files, struct arena *arena, struct error *error);
