/* Compares the signatures of two models' default graphs. */
#pragma once

#include "analysis/diff/details.h"
#include "model/model.h"

struct signature_options {
    /* Only what a caller can notice counts, so features do and the graph's own names do not. */
    bool compatible;
    bool graph; /* compare the computations and the assets too */
};

struct signature_change {
    struct span key;     /* empty for assets, and a graph that has no signatures */
    enum change change;  /* added, removed, or values for anything else */
    const char *summary; /* of the changes to its inputs and outputs; may be empty */
    const struct detail *details;
    size_t detail_count;
};

/* Starts zeroed. */
struct signature_changes {
    struct buffer items; /* by key */
    struct arena arena;
    size_t breaking;       /* details that are */
    bool has_unknown_keys; /* some features could not be compared */
};

void signature_changes_free(struct signature_changes *changes);

/* With either option, it fails unless it can compare all that the option asks for. */
bool compare_signatures(const struct model *a_model, const struct model *b_model,
                        struct signature_options options, struct signature_changes *found,
                        struct error *error);
