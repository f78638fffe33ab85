/* Compares the classes, settings and inputs of two models' layers. */
#pragma once

#include "analysis/diff/details.h"
#include "model/layers.h"

/* Adds a detail for each layer that only one has, and for each setting that differs. Layers pair by
 * name; or in order, if their names differ and their classes do not. */
bool compare_layers(struct details *details, const struct layers *a, const struct layers *b);
