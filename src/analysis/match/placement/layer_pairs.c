/* Pairs the layers of both models by where their kernels went. */
#include "analysis/match/placement/placement.h"

/* The layers of both models, those of B after those of A, as sets that can be merged. */
struct merger {
    uint32_t *parents;
    bool *is_tied; /* by a layer of A */
    uint32_t first_of_b;
    struct buffer principals;
};

static void merger_free(struct merger *merger)
{
    buffer_free(&merger->principals);
}

static uint32_t root_of(const struct merger *merger, uint32_t layer)
{
    while (merger->parents[layer] != layer) {
        merger->parents[layer] = merger->parents[merger->parents[layer]];
        layer = merger->parents[layer];
    }
    return layer;
}

static bool may_tie(struct weight *weight)
{
    if (!weight->partner_count || !weight->hints.site.layer || weight->finding.how & HOW_CUT)
        return false;
    if (weight->carrier ? weight->carrier != weight : !weight->piece_count)
        return false;
    return !weight->has_double || (is_under_own_name(weight) && weight_varies(weight));
}

static void tie(struct merger *merger, struct weight *weight)
{
    uint32_t layer = weight->hints.site.layer;
    bool is_tied = false;
    /* A normalization that stands alone has its factor first, and then its shift. */
    size_t count = weight->carrier ? 1 : weight->partner_count;
    for (size_t i = 0; i < count; i++) {
        const struct weight *host = weight->partners[i];
        if (!host->hints.site.layer || are_table_and_kernel(weight, host) ||
            (!weight->carrier && jobs_conflict(weight, host)))
            continue;
        merger->parents[root_of(merger, merger->first_of_b + host->hints.site.layer)] =
            root_of(merger, layer);
        is_tied = true;
    }
    if (is_tied)
        buffer_add(&merger->principals, &weight, sizeof(struct weight *));
    merger->is_tied[layer] |= is_tied;
}

/* Each kernel ties its layer, and a layer that has none is tied by one other weight. */
static void tie_layers(struct merger *merger, const struct model_side *a)
{
    static const enum use_kind others[] = {USE_RECURRENT_KERNEL, USE_VARIANCE, USE_SCALE, USE_MEAN,
                                           USE_UNKNOWN,          USE_SHIFT,    USE_BIAS};
    struct weight *end = a->weights + a->count;
    AUTO(buffer_free) struct buffer has_kernel = {0};
    buffer_add_repeated(&has_kernel, false, merger->first_of_b);
    if (!workspace_buffer_ok(a->work, &has_kernel))
        return;
    for (struct weight *weight = a->weights; weight < end; weight++) {
        enum use_kind kind = weight->hints.use.kind;
        if (kind != USE_KERNEL && kind != USE_TABLE && (kind || weight->rank < 2))
            continue;
        has_kernel.data[weight->hints.site.layer] = true;
        if (may_tie(weight))
            tie(merger, weight);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        for (struct weight *weight = a->weights; weight < end; weight++) {
            uint32_t layer = weight->hints.site.layer;
            if (weight->hints.use.kind == others[i] && !has_kernel.data[layer] &&
                !merger->is_tied[layer] && may_tie(weight))
                tie(merger, weight);
        }
    }
}

/* A recurrent cell may be unrolled, and a table tied to a head. Their first use stands for all. */
static bool serves_again(const struct weight *weight)
{
    struct use use = weight->hints.use;
    return weight->hints.site.is_shared && !op_is_recurrent(use.op) && use.kind != USE_TABLE;
}

static void make_pairs(struct placing *placing, const struct merger *merger,
                       struct layer_pair **of_root)
{
    for (size_t i = 0; i < BUFFER_COUNT(&merger->principals, struct weight *); i++) {
        struct weight *principal = BUFFER_ITEMS(&merger->principals, struct weight *)[i];
        struct layer_pair **pair = &of_root[root_of(merger, principal->hints.site.layer)];
        if (!*pair) {
            *pair = &placing->pairs[placing->pair_count++];
            **pair = (struct layer_pair){.principal = principal, .is_wired = {true, true}};
        }
        (*pair)->is_repeated |= serves_again(principal) || serves_again(principal->partners[0]);
    }
    for (int side = IN_A; side <= IN_B; side++) {
        const struct wiring *wiring = placing->sides[side]->hints.wiring;
        for (uint32_t layer = 1; layer < wiring->layer_count; layer++) {
            struct layer_pair *pair =
                of_root[root_of(merger, (side == IN_B ? merger->first_of_b : 0) + layer)];
            placing->pair_of_layer[side][layer] = pair;
            if (!pair)
                continue;
            pair->layer_counts[side]++;
            pair->is_wired[side] &= wiring->layers[layer].node != NO_NODE;
        }
    }
}

static bool list_members(struct placing *placing, int side)
{
    const struct model_side *model = placing->sides[side];
    struct weight *end = model->weights + model->count;
    struct weight **room = WORKSPACE_NEW(placing->work, struct weight *, model->count);
    if (!room)
        return false;
    for (struct weight *weight = model->weights; weight < end; weight++)
        if (pair_of(placing, weight))
            pair_of(placing, weight)->member_counts[side]++;
    for (struct layer_pair *pair = placing->pairs; pair < placing->pairs + placing->pair_count;
         pair++) {
        pair->members[side] = room;
        room += pair->member_counts[side];
        pair->member_counts[side] = 0;
    }
    for (struct weight *weight = model->weights; weight < end; weight++) {
        struct layer_pair *pair = pair_of(placing, weight);
        if (pair)
            pair->members[side][pair->member_counts[side]++] = weight;
    }
    return true;
}

bool pair_layers(struct placing *placing)
{
    struct workspace *work = placing->work;
    size_t counts[] = {placing->sides[IN_A]->hints.wiring->layer_count,
                       placing->sides[IN_B]->hints.wiring->layer_count};
    size_t total = counts[IN_A] + counts[IN_B];
    AUTO(merger_free)
    struct merger merger = {.parents = WORKSPACE_NEW(work, uint32_t, total),
                            .is_tied = WORKSPACE_NEW(work, bool, counts[IN_A]),
                            .first_of_b = (uint32_t)counts[IN_A]};
    struct layer_pair **of_root = WORKSPACE_NEW(work, struct layer_pair *, total);
    placing->pairs = WORKSPACE_NEW(work, struct layer_pair, counts[IN_A]);
    for (int side = IN_A; side <= IN_B; side++)
        placing->pair_of_layer[side] = WORKSPACE_NEW(work, struct layer_pair *, counts[side]);
    if (work->failed)
        return false;
    for (uint32_t i = 0; i < total; i++)
        merger.parents[i] = i;
    tie_layers(&merger, placing->sides[IN_A]);
    if (!workspace_buffer_ok(work, &merger.principals))
        return false;
    make_pairs(placing, &merger, of_root);
    return list_members(placing, IN_A) && list_members(placing, IN_B);
}
