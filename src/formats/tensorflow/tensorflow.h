/* SavedModels, checkpoints and graphs. */
#pragma once

#include "model/format.h"

extern const struct format tensorflow_format;
