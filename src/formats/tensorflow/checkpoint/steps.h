/* Chooses among the checkpoints in a directory when no state file does. */
#pragma once

#include "formats/tensorflow/checkpoint/checkpoint_files.h"

/* The finished checkpoint with the highest number in its name; the prefix is left NULL if there is
 * none. Appends the reason to `notice` if there was a choice. Fails if numbers do not decide. */
bool choose_highest_step(const struct listing *listing, struct checkpoint_files *chosen,
                         struct buffer *notice, struct arena *arena, struct error *error);

/* By their names alone. */
bool has_several_models(const struct listing *listing);
