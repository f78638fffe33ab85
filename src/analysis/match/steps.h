/* The steps of a match. The table in steps.c has their order, their direction and their effort. */
#pragma once

#include "analysis/match/side.h"

/* Gives each weight of A its finding. Returns false if a search stopped early that could have
 * changed whether some weight passes, or why it does not. */
bool run_steps(struct model_side *a, struct model_side *b);

/* A step that searches in several rounds begins each with this. The round may spend the step's
 * allowance over `divisor`. */
void round_begin(const struct model_side *from, struct model_side *to, uint64_t divisor);

/* A step looks for weights of `from` in `to`, and settles those that it can account for. */
typedef void step_function(struct model_side *from, struct model_side *to);

/* Whether B has as many normalizations of its own as A has lost, so that none was folded. */
bool keeps_its_norms(const struct model_side *a, const struct model_side *b);

/* The arithmetic that llama.cpp's converter does on a weight, or that undoes it. */
struct change {
    double (*apply)(double value);
    const char *text;   /* for a weight that has had it */
    const char *advice; /* for one that has not */
};

/* What has to be done to a weight that has a home, to give the values there; or NULL. */
const struct change *change_at_home(const struct weight *weight);

/* In search/: the values are there as they were. */
step_function find_homes;         /* gives each weight the place that standard names have for it */
step_function pair_at_home;       /* pairs the weights that are there */
step_function explain_by_home;    /* pairs those that are nowhere with what is there */
step_function pair_merges;        /* pairs by name what an adapter has changed */
step_function pair_wholes;        /* finds a whole tensor by its corners */
step_function pair_versions;      /* pairs by name what a fine-tune has changed */
step_function pair_by_profile;    /* finds a whole tensor by a fingerprint of all its elements */
step_function pair_cuts;          /* finds weights that were split, joined or added up */
step_function pair_stacks;        /* finds any number of weights in one */
step_function pair_cut_tables;    /* finds the rows that an exporter has kept of a table */
step_function excuse_undecoded;   /* leaves open what may lie in weights that cannot be decoded */
step_function explain_by_cuts;    /* finds cuts in which some parts differ or are lost */
step_function explain_by_profile; /* finds whole tensors that were changed or shuffled */
step_function doubt_borrowed;     /* fails a weight that passed only by sharing a counterpart */
step_function doubt_merges;       /* leaves open an update that B may have rounded away */
step_function doubt_squares;      /* fails a square kernel that lies unlike the other kernels */

/* In fold/: a converter has done arithmetic on the values. */
step_function pair_weight_norms;    /* finds PyTorch's weight and spectral norms, multiplied out */
step_function pair_folds;           /* finds kernels with normalizations and constants in them */
step_function pair_formulas;        /* finds small weights with a constant added, or their exp */
step_function pass_unused;          /* passes what no output of A needs */
step_function pass_neutrals;        /* passes biases of zero and scales of one that are left out */
step_function pass_untrained_norms; /* passes a variance of ones if an equal one was folded */
step_function explain_by_folds;     /* finds folds that were done wrongly */

/* In placement/: what the models do with the values. */
step_function find_namesakes;  /* gives each weight the one with its name in the other model */
step_function judge_placement; /* gives each weight that has passed its placement */
