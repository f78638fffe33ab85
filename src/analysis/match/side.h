/* One of the two models, as weights. */
#pragma once

#include "analysis/match/index.h"
#include "analysis/match/wiring.h"

struct model_side {
    struct workspace *work;
    const struct layers *layers;
    struct wiring wiring;
    bool has_graph;
    /* B is searched for folds too, in case it is the source. But it is far more often the
     * conversion, whose nameless vectors would fit something by chance, so nothing is guessed. */
    bool is_b;
    struct weight *weights; /* by path */
    size_t count;
    size_t passed_over;
    size_t bookkeeping;
    struct part_index index; /* of all that can be read, each as a whole */
};

/* B also has the numbers that are no weights but may stand for one. */
bool side_load(struct model_side *side, struct workspace *work, const struct model *model,
               bool is_b);
void side_free(struct model_side *side);

bool side_has_open(const struct model_side *side);

/* Begins a step of the search, in which `from` is looked for in `to`. */
void step_begin(const struct model_side *from, struct model_side *to, uint64_t effort);
