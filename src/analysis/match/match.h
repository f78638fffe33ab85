/* Finds out whether every weight of one model arrived in another, pairing tensors by value. */
#pragma once

#include "analysis/match/options.h"
#include "analysis/match/verdict.h"
#include "model/model.h"

struct matched_weight {
    struct span path; /* in by-name/, as are all paths here */
    struct shape shape;
    const struct span *counterparts;
    size_t counterpart_count;
    struct finding finding;
};

/* A weight of B that changes a layer which came from A. */
struct unexplained_weight {
    struct span path;
    const char *reason;
};

struct unreadable_weight {
    struct span path;
    bool is_in_b;
    const struct fault *fault;
};

struct match {
    const struct matched_weight *weights; /* of A, by path */
    size_t count;
    size_t tally[VERDICT_COUNT];
    bool lists_all_of_a; /* no damage hides any of A's tensors */
    bool lists_all_of_b;
    size_t confirmed;  /* weights that are in the right place */
    bool has_failures; /* whatever else is unknown */
    bool is_matched; /* A has no other weights, every verdict passes, and B adds nothing to them */
    const struct span *only_in_b;
    size_t only_in_b_count;
    const struct unexplained_weight *unexplained; /* also among those only in B */
    size_t unexplained_count;
    size_t new_layers;
    const struct unreadable_weight *unreadable;
    size_t unreadable_count;
    size_t passed_over;      /* weights of A that hold no numbers, such as strings */
    size_t bookkeeping;      /* weights of A that only training uses, which are left out */
    bool is_another_version; /* B seems a fine-tune of A, and no conversion was looked for */
    bool may_be_fine_tune;   /* some weight is rounded so coarsely that one would pass */
    bool was_cut_short;      /* a search stopped early, and might have changed a verdict */
};

/* The result lives as long as the arena and both models. Fails if A has no weights. */
const struct match *models_match(const struct model *a, const struct model *b,
                                 const struct match_options *options, struct arena *arena,
                                 struct error *error);
