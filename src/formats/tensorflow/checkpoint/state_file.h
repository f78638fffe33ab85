/* The file named "checkpoint", in which a trainer records its latest save. */
#pragma once

#include "io/source.h"

/* The path exactly as the trainer wrote it, or NULL. */
const char *state_file_latest(const struct source *source, struct arena *arena,
                              struct error *error);
