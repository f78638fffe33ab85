/* Makes a checkpoint's object graph agree with an edit. */
#pragma once

#include "formats/writing/writer.h"

/* NULL unless the model is an object-based checkpoint. */
const struct tensor *object_graph_of(const struct model_edit *edit);

/* A new graph, in the edit's arena, if a tensor is left out or renamed, or if the copy stands alone
 * and would lose names that only its SavedModel has. Otherwise the graph itself. */
const struct tensor *object_graph_rewrite(struct model_edit *edit, bool stands_alone,
                                          struct error *error);
