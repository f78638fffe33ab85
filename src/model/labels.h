/* What each of a model's tensors is called by its owner, and what it is for. */
#pragma once

#include "model/model.h"
#include "model/tensor_paths.h"

#define OBJECT_GRAPH_KEY "_CHECKPOINTABLE_OBJECT_GRAPH"

enum role {
    ROLE_WEIGHT,
    ROLE_OPTIMIZER,
    ROLE_COPY,
    ROLE_OTHER,
    ROLE_COUNT
};

struct tensor_label {
    struct span name; /* empty if it has none */
    enum role role;
};

/* One for each of model_tensors. Reads the checkpoint's object graph on first use. */
const struct tensor_label *model_labels(const struct model *model, struct error *error);

/* Every tensor but the copies, by its name; or by its path, if its name is missing or shared. */
const struct name_index *by_name_index(const struct model *model, struct error *error);
const struct tensor_paths *by_name_paths(const struct model *model, struct error *error);

const char *role_name(enum role role);
