#include "analysis/match/fold/affines.h"

#include "analysis/match/fold/bias.h"
#include "analysis/match/fold/constants.h"

/* Those of Keras and of PyTorch, then what well-known architectures set. Only a Normalization
 * layer, which has no gamma, uses the last. */
static const double usual_epsilons[] = {1e-3, 1e-5, 1.001e-5, 2e-5, 1e-4, 1.1e-5,
                                        1e-2, 1e-6, 1e-7,     1e-8, 0};

/* The rare ones are 1, 1.5, ... 9.5 times these. Larger ones could make up for a wrong scale. */
static const double rare_powers[] = {1e-4, 1e-3, 1e-5, 1e-6};

static bool walk_place(struct affine_walk *walk, enum place place);

static bool walk_on(struct affine_walk *walk, enum place place)
{
    /* A second normalization is chosen after its neighbour, whose channels it has. */
    static const enum place next[] = {[BEFORE] = EARLIER, [EARLIER] = AFTER, [AFTER] = LATER};
    if (place != LATER)
        return walk_place(walk, next[place]);
    return workspace_spend(walk->folding->from->work, 1) && walk->visit(walk);
}

static bool walk_rare_epsilons(struct affine_walk *walk, enum place place)
{
    struct affine *affine = &walk->fold->affines[place];
    const struct vector *variance = affine->norm.variance;
    /* With one variance for all channels, an epsilon would be no more than a fitted factor. */
    if (!variance || variance->is_constant || variance->naming.job != JOB_VARIANCE ||
        weight_epsilon(variance->weight) > 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(rare_powers); i++) {
        for (int halves = 2; halves < 20; halves++) {
            affine->scaling.epsilon = halves * rare_powers[i] / 2;
            if (walk_on(walk, place)) {
                walk->folding->rare_epsilon = affine->scaling.epsilon;
                return true;
            }
        }
    }
    return false;
}

bool affines_walk_epsilons(struct affine_walk *walk, enum place place, struct vector_group *group,
                           struct norm norm)
{
    struct affine *affine = &walk->fold->affines[place];
    double recorded = norm.variance ? weight_epsilon(norm.variance->weight) : 0;
    *affine = (struct affine){
        true,
        {affine->scaling.channels, weight_of(norm.gamma), weight_of(norm.variance), recorded, 1},
        affine->axis,
        group,
        norm};
    walk->is_first_epsilon = true;
    if (walk->supply == NORMS_RARE)
        return walk_rare_epsilons(walk, place);
    if (recorded > 0 || !norm.variance) {
        if (walk_on(walk, place))
            return true;
        if (!norm.variance || walk->supply != NORMS_AS_PORTED)
            return false;
        walk->is_first_epsilon = false;
    }
    bool has_gamma = norm.gamma && norm.gamma->weight->tensor;
    bool is_pytorch = span_ends_with(norm.variance->weight->path, "running_var");
    for (size_t i = 0; i < COUNT_OF(usual_epsilons) - has_gamma; i++) {
        affine->scaling.epsilon = usual_epsilons[is_pytorch && i < 2 ? 1 - i : i];
        if (walk_on(walk, place))
            return true;
        walk->is_first_epsilon = false;
    }
    affine->scaling.epsilon = walk->folding->rare_epsilon;
    return affine->scaling.epsilon > 0 && walk_on(walk, place);
}

static bool is_free(const struct vector *vector)
{
    return !vector || vector->is_constant || weight_is_open(vector->weight);
}

static bool is_open(const struct vector *vector)
{
    return vector && weight_is_open(vector->weight);
}

bool norm_is_open(struct norm norm)
{
    bool is_named = norm_anchor(norm)->naming.job != JOB_UNKNOWN;
    return (is_open(norm.variance) || is_open(norm.gamma)) &&
           (is_named || (is_free(norm.variance) && is_free(norm.gamma)));
}

static bool is_supplied(struct norm norm, enum norm_supply supply)
{
    if (supply != NORMS_ANY)
        return norm_is_open(norm);
    return norm_anchor(norm)->naming.job != JOB_UNKNOWN ||
           (is_free(norm.variance) && is_free(norm.gamma));
}

static bool walk_norms(struct affine_walk *walk, enum place place, struct channels channels,
                       int axis)
{
    struct workspace *work = walk->folding->from->work;
    struct vector_group *group = vector_group_of(&walk->folding->groups, channels.count);
    for (size_t i = 0; group && i < group->norm_count && workspace_spend(work, i % 16 == 0); i++) {
        size_t n = (group->next_norm + i) % group->norm_count;
        if (!is_supplied(group->norms[n], walk->supply) ||
            (walk->supply != NORMS_AS_PORTED &&
             !may_merge(walk->folding, walk->fold->kernel, place, group->norms[n])))
            continue;
        walk->fold->affines[place].scaling.channels = channels;
        walk->fold->affines[place].axis = axis;
        if (affines_walk_epsilons(walk, place, group, group->norms[n])) {
            /* Nameless norms are listed with the fullest first, and have to be tried so. */
            if (norm_anchor(group->norms[n])->naming.job != JOB_UNKNOWN)
                group->next_norm = n;
            return true;
        }
    }
    return false;
}

/* One that records no epsilon is taken to have its neighbour's. */
static bool walk_second_norms(struct affine_walk *walk, enum place place)
{
    struct fold *fold = walk->fold;
    const struct affine *neighbour = &fold->affines[place == EARLIER ? BEFORE : AFTER];
    struct vector_group *group = neighbour->group;
    if (!neighbour->norm.variance || neighbour->norm.variance->naming.job != JOB_VARIANCE)
        return false;
    for (size_t i = 0; i < group->norm_count && workspace_spend(fold->kernel->work, i % 16 == 0);
         i++) {
        struct norm norm = group->norms[i];
        if (!norm.variance || norm.variance->naming.job != JOB_VARIANCE ||
            norm.variance == neighbour->norm.variance || !norm_is_open(norm) ||
            !may_merge(walk->folding, fold->kernel, place, norm))
            continue;
        struct affine *affine = &fold->affines[place];
        double recorded = weight_epsilon(norm.variance->weight);
        *affine = *neighbour;
        affine->norm = norm;
        affine->scaling.gamma = weight_of(norm.gamma);
        affine->scaling.variance = norm.variance->weight;
        affine->scaling.epsilon = recorded > 0 ? recorded : neighbour->scaling.epsilon;
        affine_take_named(affine);
        if (walk_on(walk, place))
            return true;
    }
    return false;
}

static bool walk_constants(struct affine_walk *walk, enum place place, struct channels channels)
{
    struct constant constants[MOST_CONSTANTS];
    const struct folding *folding = walk->folding;
    size_t count = place == BEFORE
                       ? input_rescalings(walk->fold->kernel, folding->from, folding->to, constants)
                       : query_scales(walk->fold->kernel, channels.count, folding->to, constants);
    if (place == AFTER)
        count += output_rescalings(walk->fold->kernel, folding->from, constants + count);
    for (size_t i = 0; i < count; i++) {
        walk->fold->affines[place] = (struct affine){
            true, {channels, .constant = constants[i].factor}, -1, .offset = constants[i].offset};
        if (walk_on(walk, place))
            return true;
    }
    return false;
}

/* After a Flatten, the channels take turns along the rows, or each has a run of them. */
static bool walk_flattened(struct affine_walk *walk, struct channels rows)
{
    struct channel_counts flattened = walk->folding->from->index.flattened;
    for (size_t i = 0; walk->fold->kernel->tensor->shape.rank == 2 && i < flattened.count; i++) {
        uint64_t count = flattened.counts[i];
        uint64_t run = rows.count / count;
        if (run > 1 && rows.count % count == 0 &&
            (walk_norms(walk, BEFORE, (struct channels){rows.stride, count}, -1) ||
             walk_norms(walk, BEFORE, (struct channels){rows.stride * run, count}, -1)))
            return true;
    }
    return false;
}

static bool walk_place(struct affine_walk *walk, enum place place)
{
    if (!(walk->places & AT(place)))
        return walk_on(walk, place);
    if (place == EARLIER || place == LATER)
        return walk_second_norms(walk, place);
    const struct weight *kernel = walk->fold->kernel;
    struct channels choices[MOST_CHANNEL_CHOICES];
    bool takes_constants = walk->supply == NORMS_ANY;
    for (size_t i = channel_choices(kernel, choices); i--;)
        if (walk_norms(walk, place, choices[i], (int)i < kernel->rank ? (int)i : -1) ||
            (place == BEFORE && walk_flattened(walk, choices[i])) ||
            (place == AFTER && takes_constants && walk_constants(walk, AFTER, choices[i])))
            return true;
    return place == BEFORE && takes_constants &&
           walk_constants(walk, BEFORE, (struct channels){kernel->elements, 1});
}

bool affines_walk(struct affine_walk *walk)
{
    return walk_place(walk, BEFORE);
}
