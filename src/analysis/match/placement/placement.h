/* Judges each weight that has arrived by how both models use it.
 *
 * A weight starts as confirmed. Every check then either finds nothing against it, or misplaces it,
 * or leaves open what the files do not show. */
#pragma once

#include "analysis/match/side.h"

enum {
    IN_A,
    IN_B
};

/* A layer of A and the layer of B that has its kernel. Either may be several, where a converter
 * has fused layers or taken one apart. */
struct layer_pair {
    struct weight *principal; /* the first weight of A that ties them together */
    struct weight **members[2];
    size_t member_counts[2];
    size_t layer_counts[2];
    bool is_wired[2];            /* the model records what comes before it */
    struct layer_pair *feeds[2]; /* one that comes right before it there; or NULL */
    bool is_repeated;            /* its weights serve in several places */
    bool has_other_feeds;        /* in the two models */
    bool has_checked_biases;
    enum placement placement;
    const char *remark; /* unless it is confirmed: what is wrong, or what is open */
};

struct placing {
    struct workspace *work;
    struct model_side *sides[2];
    struct layer_pair *pairs;
    size_t pair_count;
    struct layer_pair **pair_of_layer[2]; /* NULL for a layer that is in none */
    bool names_agree; /* most weights that have a namesake are in it, and it has their shape */
    size_t turned_counts[2]; /* of queries and of keys, whose rows are in the other rotary order */
    enum channel_order usual_orders[2]; /* of the framework that each model's kernels show */
    struct buffer reordered_rows;       /* the numbers of inputs of kernels that follow a Flatten */
    bool names_mislead[2];              /* about the axes of matrices, and of convolutions */
};

static inline struct layer_pair *pair_of(const struct placing *placing, const struct weight *weight)
{
    return placing->pair_of_layer[weight->is_in_b][weight->hints.site.layer];
}

static inline const struct wired_layer *layer_of(const struct placing *placing,
                                                 const struct weight *weight)
{
    return &placing->sides[weight->is_in_b]->hints.wiring->layers[weight->hints.site.layer];
}

static inline bool has_passed(const struct weight *weight)
{
    return verdict_passes(weight->finding.verdict);
}

static inline bool is_by_name(const struct weight *weight)
{
    return weight->hints.use.evidence <= EVIDENCE_NAME;
}

/* Whether B has its very values, and not something that was computed from them. */
static inline bool is_kept(const struct weight *weight)
{
    return weight->finding.verdict <= VERDICT_ROUNDED && weight->partner_count;
}

/* Neither changes a weight that has failed, and the first question stays. */
void misplace(struct weight *weight, const char *reason);
void leave_open(struct weight *weight, const char *question);

/* namesakes.c */
bool is_under_own_name(const struct weight *weight);
bool do_names_agree(const struct model_side *a);
/* The weight of A in whose place it lies, if some have changed places under their names; or NULL.
 */
const struct weight *whose_name_it_has(const struct weight *weight);

/* homes.c: for a weight that has one. Returns whether that leaves nothing else to check. */
bool check_home(const struct placing *placing, struct weight *weight);

/* Misplaces a weight that llama.cpp would not find in B, by its name or its shape. */
void check_standard_name(const struct placing *placing, struct weight *weight);

/* jobs.c */
bool jobs_conflict(const struct weight *a, const struct weight *b);
/* Whether one is a table and the other a kernel, as an embedding and a head that is tied to it. */
bool are_table_and_kernel(const struct weight *a, const struct weight *b);
/* Whether it has the values with which it does nothing, or with which a variance starts. */
bool is_neutral(struct weight *weight);
/* The projection that it is, if its counterpart shows one too. */
enum projection shown_projection(const struct weight *weight);
void check_job(const struct placing *placing, struct weight *weight);
void check_tables(const struct placing *placing);

/* counterparts.c: of several equal tensors, the search takes any. These take the fittest. */
void note_doubles(struct model_side *a);
void choose_by_name_and_job(struct placing *placing);
void choose_by_layer(struct placing *placing, struct layer_pair *pair);
void renew_claims(struct placing *placing);

/* layer_pairs.c */
bool pair_layers(struct placing *placing);

/* layers.c */
void judge_pairs(struct placing *placing);
void check_layer(const struct placing *placing, struct weight *weight);

/* order.c judges the pairs that both models wire, and finds their feeds. Then outlets.c. */
void judge_order(struct placing *placing);
void judge_outlets(struct placing *placing);

/* numbering.c: what the numbers in names show, where nothing else shows an order. */
void check_stack_order(const struct placing *placing);
void check_fold_order(const struct placing *placing);
/* The weight in another numbered block with which the pair's kernel has changed places; or NULL. */
const struct weight *whose_block_it_is_in(const struct placing *placing,
                                          const struct layer_pair *pair);

/* layouts.c */
void survey_layouts(struct placing *placing);
void check_layout(const struct placing *placing, struct weight *weight);

/* flatten.c */
void survey_channel_orders(struct placing *placing);
void survey_reordered_kernels(struct placing *placing);

/* rotary.c */
bool makes_keys(const struct weight *weight);
void check_rotary(const struct placing *placing, struct weight *weight, const struct piece *piece);

/* The rest have a file each. */
void check_recurrent_biases(struct placing *placing, struct layer_pair *pair);
void check_fused_order(const struct placing *placing);
void check_application(const struct placing *placing, struct weight *weight);
void check_epsilon(const struct placing *placing, struct weight *weight);
void check_besides(const struct placing *placing);
