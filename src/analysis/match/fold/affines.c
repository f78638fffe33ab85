#include "analysis/match/fold/affines.h"

#include "analysis/match/fold/bias.h"
#include "analysis/match/fold/constants.h"

#define KERAS_EPSILON 1e-3
#define PYTORCH_EPSILON 1e-5

/* What well-known architectures set instead of their framework's default. */
static const double known_epsilons[] = {1.001e-5, 2e-5, 1e-4, 1.1e-5, 1e-2, 1e-6, 1e-7, 1e-8};

/* The rare epsilons are 1, 1.5, ... 9.5 times these. Larger ones could make up for a wrong scale.
 */
static const double rare_powers[] = {1e-4, 1e-3, 1e-5, 1e-6};

static bool walk_place(struct affine_walk *walk, enum place place);

static bool walk_on(struct affine_walk *walk, enum place place)
{
    /* A second normalization is chosen after its neighbour, whose channels it has. */
    static const enum place next[] = {[BEFORE] = EARLIER, [EARLIER] = AFTER, [AFTER] = LATER};
    if (place != LATER)
        return walk_place(walk, next[place]);
    if (!workspace_spend(walk->folding->work, 1))
        return false;
    return walk->visit(walk);
}

static bool walk_rare_epsilons(struct affine_walk *walk, enum place place)
{
    struct affine *affine = &walk->fold->affines[place];
    /* With one variance for all channels, an epsilon would be no more than a fitted factor. */
    if (!has_named_variance(affine->norm) || affine->norm.variance->is_constant ||
        recorded_epsilon(affine->norm) > 0)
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

struct epsilons {
    double values[COUNT_OF(known_epsilons) + 5];
    size_t count;
};

/* The likeliest comes first. */
static struct epsilons epsilons_to_try(const struct affine_walk *walk, struct norm norm)
{
    struct epsilons tries = {0};
    double recorded = recorded_epsilon(norm);
    if (recorded > 0 || !norm.variance) {
        tries.values[tries.count++] = recorded;
        if (!norm.variance || walk->supply != NORMS_AS_PORTED)
            return tries;
    }
    bool is_pytorch = norm.variance->weight->hints.is_pytorch_variance;
    tries.values[tries.count++] = is_pytorch ? PYTORCH_EPSILON : KERAS_EPSILON;
    tries.values[tries.count++] = is_pytorch ? KERAS_EPSILON : PYTORCH_EPSILON;
    for (size_t i = 0; i < COUNT_OF(known_epsilons); i++)
        tries.values[tries.count++] = known_epsilons[i];
    /* Only a Normalization layer, which has no gamma, adds no epsilon. */
    if (!norm.gamma || !norm.gamma->weight->tensor)
        tries.values[tries.count++] = 0;
    if (walk->folding->rare_epsilon > 0)
        tries.values[tries.count++] = walk->folding->rare_epsilon;
    return tries;
}

/* Puts the norm in a place whose channels and axis are set, and goes on with each epsilon. */
static bool walk_epsilons(struct affine_walk *walk, enum place place, struct vector_group *group,
                          struct norm norm)
{
    struct affine *affine = &walk->fold->affines[place];
    struct scaling scaling = {.channels = affine->scaling.channels,
                              .gamma = weight_of(norm.gamma),
                              .variance = weight_of(norm.variance),
                              .constant = 1};
    *affine = (struct affine){
        .is_present = true, .scaling = scaling, .axis = affine->axis, .group = group, .norm = norm};
    if (walk->supply == NORMS_RARE)
        return walk_rare_epsilons(walk, place);
    struct epsilons tries = epsilons_to_try(walk, norm);
    for (size_t i = 0; i < tries.count; i++) {
        affine->scaling.epsilon = tries.values[i];
        walk->is_first_epsilon = i == 0;
        if (walk_on(walk, place))
            return true;
    }
    return false;
}

static bool is_open(const struct vector *vector)
{
    return vector && weight_is_open(vector->weight);
}

/* A nameless vector that was found elsewhere would fit a second time only by chance. */
static bool norm_may_serve(struct norm norm)
{
    bool variance_is_free = !norm.variance || norm.variance->is_constant || is_open(norm.variance);
    bool gamma_is_free = !norm.gamma || norm.gamma->is_constant || is_open(norm.gamma);
    return norm_is_named(norm) || (variance_is_free && gamma_is_free);
}

static bool norm_is_open(struct norm norm)
{
    return (is_open(norm.variance) || is_open(norm.gamma)) && norm_may_serve(norm);
}

static bool is_supplied(const struct affine_walk *walk, enum place place, struct norm norm)
{
    bool is_available = walk->supply == NORMS_ANY ? norm_may_serve(norm) : norm_is_open(norm);
    if (!is_available)
        return false;
    return walk->supply == NORMS_AS_PORTED ||
           may_merge(walk->folding, walk->fold->kernel, place, norm);
}

static bool walk_norms(struct affine_walk *walk, enum place place, struct channels channels,
                       int axis)
{
    struct workspace *work = walk->folding->work;
    struct vector_group *group = vector_group_of(&walk->folding->groups, channels.count);
    if (!group)
        return false;
    for (size_t i = 0; i < group->norm_count && workspace_spend(work, cost_of_skipping(i)); i++) {
        size_t n = (group->next_norm + i) % group->norm_count;
        if (!is_supplied(walk, place, group->norms[n]))
            continue;
        walk->fold->affines[place].scaling.channels = channels;
        walk->fold->affines[place].axis = axis;
        if (walk_epsilons(walk, place, group, group->norms[n])) {
            /* Nameless norms are listed with the fullest first, and have to be tried so. */
            if (norm_is_named(group->norms[n]))
                group->next_norm = n;
            return true;
        }
    }
    return false;
}

/* A second normalization that records no epsilon is taken to have its neighbour's. */
static bool walk_second_norms(struct affine_walk *walk, enum place place)
{
    struct fold *fold = walk->fold;
    const struct affine *neighbour = &fold->affines[place == EARLIER ? BEFORE : AFTER];
    struct vector_group *group = neighbour->group;
    struct workspace *work = walk->folding->work;
    if (!has_named_variance(neighbour->norm))
        return false;
    for (size_t i = 0; i < group->norm_count && workspace_spend(work, cost_of_skipping(i)); i++) {
        struct norm norm = group->norms[i];
        if (!has_named_variance(norm) || norm.variance == neighbour->norm.variance ||
            !is_supplied(walk, place, norm))
            continue;
        struct affine *affine = &fold->affines[place];
        double recorded = recorded_epsilon(norm);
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
    const struct weight *kernel = walk->fold->kernel;
    if (walk->supply != NORMS_ANY)
        return false;
    struct constants constants = place == BEFORE
                                     ? constants_before(walk->folding, kernel)
                                     : constants_after(walk->folding, kernel, channels.count);
    for (size_t i = 0; i < constants.count; i++) {
        struct scaling scaling = {.channels = channels, .constant = constants.items[i].factor};
        walk->fold->affines[place] = (struct affine){.is_present = true,
                                                     .scaling = scaling,
                                                     .axis = -1,
                                                     .offset = constants.items[i].offset};
        if (walk_on(walk, place))
            return true;
    }
    return false;
}

/* After a Flatten, the channels take turns along the rows, or each has a run of them. */
static bool walk_flattened(struct affine_walk *walk, struct channels rows)
{
    struct channel_counts flattened = walk->folding->from->index.flattened;
    if (walk->fold->kernel->tensor->shape.rank != 2)
        return false;
    for (size_t i = 0; i < flattened.count; i++) {
        uint64_t count = flattened.counts[i];
        uint64_t run = rows.count / count;
        if (run < 2 || rows.count % count)
            continue;
        struct channels in_turns = {.stride = rows.stride, .count = count};
        struct channels in_runs = {.stride = rows.stride * run, .count = count};
        if (walk_norms(walk, BEFORE, in_turns, -1) || walk_norms(walk, BEFORE, in_runs, -1))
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
    for (int i = (int)channel_choices(kernel, choices) - 1; i >= 0; i--) {
        if (walk_norms(walk, place, choices[i], i < kernel->rank ? i : -1))
            return true;
        if (place == BEFORE && walk_flattened(walk, choices[i]))
            return true;
        if (place == AFTER && walk_constants(walk, AFTER, choices[i]))
            return true;
    }
    struct channels all_as_one = {.stride = kernel->elements, .count = 1};
    return place == BEFORE && walk_constants(walk, BEFORE, all_as_one);
}

bool affines_walk(struct affine_walk *walk)
{
    return walk_place(walk, BEFORE);
}

void affines_walk_lone_norms(struct affine_walk walk, void (*finish)(struct affine_walk *walk))
{
    struct workspace *work = walk.folding->work;
    struct vector_groups *groups = &walk.folding->groups;
    for (size_t i = 0; i < groups->count; i++) {
        uint64_t length = groups->items[i].length;
        if (!index_has_size(&walk.folding->to->index, length))
            continue;
        struct vector_group *group = vector_group_of(groups, length);
        AUTO(buffer_free) struct buffer ones = {0};
        for (uint64_t j = 0; j < length; j++)
            BUFFER_PUSH(&ones, (struct real){.value = 1});
        if (!workspace_buffer_ok(work, &ones))
            return;
        struct weight kernel = weight_computed(work, BUFFER_ITEMS(&ones, struct real), length);
        for (size_t n = 0; n < group->norm_count && workspace_spend(work, cost_of_skipping(n));
             n++) {
            struct norm norm = group->norms[n];
            if (!is_open(norm.variance) || !norm.variance->weight->tensor || !norm_may_serve(norm))
                continue;
            struct fold fold = {.kernel = &kernel};
            fold.affines[AFTER].scaling.channels = (struct channels){.stride = 1, .count = length};
            walk.fold = &fold;
            walk_epsilons(&walk, AFTER, group, norm);
            if (finish)
                finish(&walk);
        }
    }
}
