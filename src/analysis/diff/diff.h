/* Compares the tensors of two models. */
#pragma once

#include "analysis/diff/pairing.h"
#include "analysis/progress.h"

struct diff_options {
    enum matching matching;
    struct tolerance tolerance;
    bool weights_only;
    bool quick; /* trust the checksums that the models record */
};

/* Set the first three and zero the rest. */
struct diff {
    const struct model *a;
    const struct model *b;
    struct diff_options options;

    struct pairing pairing;
    bool is_whole;                       /* both are; see model_require_whole */
    size_t changed;                      /* pairs with any change */
    size_t unreadable;                   /* among those */
    const struct tensor_label *a_labels; /* if anything has changed, and they can be read */
    const struct tensor_label *b_labels;
    bool needs_names; /* paths were paired, and names would set some difference aside */
    struct arena arena;
};

void diff_free(struct diff *diff);

/* Works on all cores. A tensor that cannot be read is a change, and no failure. */
bool diff_tensors(struct diff *diff, struct work_done *progress, struct error *error);

/* Of a tensor of A or B; NULL if the labels are not known, and for an inner weight. */
const struct tensor_label *diff_label_of(const struct diff *diff, const struct tensor *tensor);

/* What the model's owner calls a tensor of A or B; empty if that is not known. */
struct span diff_name_of(const struct diff *diff, const struct tensor_path *side);
