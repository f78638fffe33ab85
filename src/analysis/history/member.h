/* Finds the model of one step of a run. */
#pragma once

#include "analysis/history/run.h"

/* The bytes of a model's weights, or 0 if it cannot be read. */
bool weigh_model(const struct location *location, double *bytes, struct error *error);

/* A file that cannot be told to be a model gives a member with a failure. */
bool locate_member(struct store *store, const char *path, struct run_member *member,
                   struct arena *arena, struct error *error);
