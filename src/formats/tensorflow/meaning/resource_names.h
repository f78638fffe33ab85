/* What variables and tables are called, for computation.txt and in the checkpoint. */
#pragma once

#include "model/graph/resources.h"

/* As a dialect's `name_resources`. */
const struct span *name_resources(const struct meta_graph *graph, const struct resources *resources,
                                  struct arena *arena, struct error *error);

/* Sets the key that the variable with that shared name is restored from, unless nothing restores
 * it. */
bool restored_key(const struct meta_graph *graph, struct span variable, struct span *key,
                  struct error *error);

/* As a dialect's `is_variable`. */
bool restores_variable(const struct meta_graph *graph, const struct tensor *tensor);
