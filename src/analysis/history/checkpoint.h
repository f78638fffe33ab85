/* The weights of one checkpoint of a run, while it is open. */
#pragma once

#include "model/names/labels.h"
#include "model/names/natural.h"

/* One weight in one checkpoint. */
struct weight_state {
    struct span name; /* ends in a NUL */
    uint64_t nan;
    uint64_t inf;
    double l2;        /* over the finite elements; NaN if there are none */
    double drift;     /* NaN unless it is compared; see drift_of */
    bool is_compared; /* the checkpoint before has it, in that shape */
    bool is_same;     /* and in every bit */

    const struct tensor *tensor;
    struct weight_state *next; /* the one that is compared with it */
    struct open_checkpoint *checkpoint;
};

struct open_checkpoint {
    size_t number; /* the caller's */
    struct model *model;
    struct arena arena;
    struct weight_state *weights; /* by name; those that hold numbers */
    size_t count;
    uint64_t bytes;
    const struct fault *unsupported; /* why some weights are left out, or NULL */
    bool is_measured;                /* it is only there for the next one to be compared with */
    atomic_bool has_failed;
    struct error failure;
};

/* Takes over the model, and lists its weights. Fails if it is damaged or unfinished. */
struct open_checkpoint *checkpoint_list(struct model *model, struct error *error);
void checkpoint_close(struct open_checkpoint *checkpoint);

/* Pairs its weights with those of the checkpoint before, which may be NULL. If the two differ by a
 * leading scope, it takes the names of that one. */
bool checkpoint_link(struct open_checkpoint *before, struct open_checkpoint *checkpoint,
                     struct error *error);
