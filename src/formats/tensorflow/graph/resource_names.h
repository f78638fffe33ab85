/* What computation.txt calls variables and tables. */
#pragma once

#include "formats/tensorflow/graph/resources.h"

/* One name for each of the resources, and no two variables alike. It is empty for a table that is
 * not restored, since the graph's name for it is generated. */
const struct span *name_resources(const struct meta_graph *graph, const struct resources *resources,
                                  struct arena *arena, struct error *error);
