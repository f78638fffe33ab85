/* A changed copy of a model: planned as data, and then written. */
#pragma once

#include "analysis/edit/changes.h"

struct edit_request {
    const struct change *changes; /* in the order in which they apply */
    size_t change_count;
    const char *destination;
    bool by_name;
    bool force;
    uint64_t shard_size; /* 0 for the usual */
};

struct edit_plan {
    struct model_edit edit;
    const struct writer *writer;
    void *prepared;
    uint64_t bytes; /* roughly, of all that will be written */
};

/* Writes nothing, and fails for all that can be known without reading numbers. The plan starts
 * zeroed; free it whether or not this succeeds, and before the model. */
bool edit_plan(struct edit_plan *plan, const struct model *model,
               const struct edit_request *request, struct error *error);

bool edit_write(struct edit_plan *plan, atomic_uint_least64_t *progress, struct error *error);

void edit_plan_free(struct edit_plan *plan);
