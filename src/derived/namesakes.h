/* Which tensor of another save of a model stands for which of this one. */
#pragma once

#include "model/model.h"

/* A tensor of each model. One of the two may be NULL. */
struct namesakes {
    const struct tensor *own;
    const struct tensor *other;
    struct span path; /* in by-name/; a copy, which has none, goes by its key */
    enum role role;
};

struct namesake_list {
    const struct namesakes *items; /* one for each tensor and inner weight of both */
    size_t count;
};

/* Pairs them by their names, as diff --match name does. Where keys pair more weights, it takes
 * those: Keras numbers its layers anew in each process. */
bool find_namesakes_of(struct namesake_list *list, const struct model *own,
                       const struct model *other, struct arena *arena, struct error *error);

/* Fails, naming the tensor, unless the two hold floats of one kind and shape. */
bool require_fit(const struct namesakes *pair, struct error *error);
