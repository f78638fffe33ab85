/* What transformers' Trainer saves: a folder for each step, and at the end the model above them. */
#pragma once

#include "formats/folder_rules.h"

bool is_trainer_step(const struct listing *folder);

/* Whether the folder holds any step's. */
bool is_trainer_run(const struct listing *folder);

/* A `claim` that leaves the choice to the final model, or else to the highest step that has been
 * saved. */
bool claim_trainer_run(const struct listing *run, struct claim *claim, struct arena *arena,
                       struct error *error);

/* Whether anything in it could, in whatever format. */
bool may_hold_weights(const struct listing *folder);

/* Fails if the folder is a finished step that has lost its weights. */
bool refuse_lost_weights(const struct listing *folder, struct error *error);
