/* Tells weights from the rest. A checkpoint of objects records which are the slots of an
 * optimizer; all else goes by the words in its keys and names. */
#pragma once

#include "model/format.h"
#include "tensor/tensor.h"

#define SLOT_MARKER "/.OPTIMIZER_SLOT/"
#define COPIES_FOLDER "_all_variables/"
#define OBJECT_GRAPH_KEY "_CHECKPOINTABLE_OBJECT_GRAPH"

/* The labels must have their names. */
bool assign_roles(const struct tensor_set *set, struct tensor_label *labels, struct error *error);
