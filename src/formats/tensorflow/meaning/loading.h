/* The walks that loading a model takes. Each is walked once. */
#pragma once

#include "model/graph/walk.h"

/* A graph without a saver or an init op has no steps for it. */
const struct trace *restore_trace(const struct meta_graph *graph, struct error *error);
const struct trace *init_trace(const struct meta_graph *graph, struct error *error);
