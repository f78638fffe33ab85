/* The config of a copy. It is changed as text, so that all else stays as Python wrote it. */
#pragma once

#include "model/model.h"

/* `dtype` is that of a cast, which has also undone any quantization; or DTYPE_INVALID. The result
 * lives in the arena, and has no byte order mark. */
const struct source *config_for_copy(const struct model_config *config, uint32_t dtype,
                                     struct arena *arena, struct error *error);
