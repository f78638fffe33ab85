/* One of the two models, as weights. */
#pragma once

#include "analysis/match/index.h"

struct model_side {
    struct workspace *work;
    const struct model *model;
    struct model_hints hints;
    /* B is searched for folds too, in case it is the source. But it is far more often the
     * conversion, whose nameless vectors would fit something by chance, so nothing is guessed. */
    bool is_b;
    struct weight *weights; /* by path */
    size_t count;
    size_t passed_over;      /* weights that hold no numbers */
    size_t bookkeeping;      /* weights that only training uses */
    size_t new_layers;       /* of B: those that have nothing of A */
    struct part_index index; /* of the weights that can be read, each as a whole */
};

/* B also has the numbers that are no weights but may stand for one, such as a graph's operands. */
bool side_load(struct model_side *side, struct workspace *work, const struct model *model,
               bool is_b);
void side_free(struct model_side *side);

/* Tells the indexes of both how many channels a Flatten may have taken. */
void note_channel_counts(struct model_side *a, struct model_side *b);

bool side_has_open(const struct model_side *side);

/* The weight at that path, or NULL. */
struct weight *side_find(const struct model_side *side, struct span path);
