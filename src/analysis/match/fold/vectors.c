#include "analysis/match/fold/vectors.h"

#include "base/limits.h"
#include "base/sizes.h"

static int by_length_and_scope(const void *first, const void *second)
{
    const struct vector *a = first;
    const struct vector *b = second;
    if (a->weight->elements != b->weight->elements)
        return ORDER(a->weight->elements, b->weight->elements);
    int order = span_compare(a->scope, b->scope);
    return order ? order : ORDER(a->weight, b->weight);
}

static struct vector vector_of(struct weight *weight)
{
    return (struct vector){
        .scope = weight->hints.scope, .job = weight->hints.job, .weight = weight};
}

static bool is_vector(const struct model_side *side, const struct weight *weight)
{
    enum job job = weight->hints.job;
    if (!weight->is_weight || weight->fault || !weight->elements ||
        weight->elements > LIMIT_MATCH_CHANNELS)
        return false;
    if (job == JOB_KERNEL || (job == JOB_UNKNOWN && side->is_b))
        return false;
    /* The biases of attention have an axis for the heads. */
    return weight->rank <= 1 || job == JOB_BIAS;
}

/* NULL if memory has run out. */
static struct weight *weight_from_config(struct workspace *work, const struct config_vector *vector)
{
    struct weight *weight = WORKSPACE_NEW(work, struct weight, 1);
    struct real *reals = WORKSPACE_NEW(work, struct real, vector->count);
    if (!weight || !reals)
        return NULL;
    for (size_t i = 0; i < vector->count; i++)
        reals[i].value = vector->values[i];
    *weight = weight_computed(work, reals, vector->count);
    weight->path = vector->hints.scope;
    weight->hints = vector->hints;
    return weight;
}

void vector_groups_init(struct vector_groups *groups, const struct model_side *side)
{
    struct workspace *work = side->work;
    const struct buffer *in_config = &side->hints.config_vectors;
    size_t config_count = BUFFER_COUNT(in_config, struct config_vector);
    struct vector *vectors = WORKSPACE_NEW(work, struct vector, side->count + config_count);
    *groups = (struct vector_groups){.work = work};
    if (!vectors)
        return;
    size_t count = 0;
    for (size_t i = 0; i < side->count; i++)
        if (is_vector(side, &side->weights[i]))
            vectors[count++] = vector_of(&side->weights[i]);
    for (size_t i = 0; i < config_count; i++) {
        struct weight *weight =
            weight_from_config(work, &BUFFER_ITEMS(in_config, struct config_vector)[i]);
        if (weight)
            vectors[count++] = vector_of(weight);
    }
    sort_items(vectors, count, sizeof *vectors, by_length_and_scope);
    groups->items = WORKSPACE_NEW(work, struct vector_group, count);
    for (size_t i = 0; groups->items && i < count; i++) {
        uint64_t length = vectors[i].weight->elements;
        if (!i || length != vectors[i - 1].weight->elements)
            groups->items[groups->count++] =
                (struct vector_group){.length = length, .vectors = &vectors[i]};
        groups->items[groups->count - 1].count++;
    }
}

const struct vector *vector_named(const struct vector_group *group, struct span scope, enum job job)
{
    size_t at = span_lower_bound(scope, group->vectors, group->count, sizeof *group->vectors);
    for (; at < group->count && span_equal(group->vectors[at].scope, scope); at++)
        if (group->vectors[at].job == job)
            return &group->vectors[at];
    return NULL;
}

static void hold_vectors(struct vector_group *group)
{
    size_t kept = 0;
    for (size_t i = 0; i < group->count; i++) {
        struct vector vector = group->vectors[i];
        if (!weight_hold(vector.weight))
            continue;
        vector.is_constant = weight_is_constant(vector.weight);
        vector.may_be_variance = vector.job == JOB_UNKNOWN && vector.weight->tensor;
        for (uint64_t j = 0; vector.may_be_variance && j < group->length; j++)
            vector.may_be_variance = vector.weight->held[j].value >= 0;
        group->vectors[kept++] = vector;
    }
    group->count = kept;
}

static void add_norm(struct buffer *norms, const struct vector *variance,
                     const struct vector *gamma)
{
    struct norm norm = {.variance = variance, .gamma = gamma};
    BUFFER_PUSH(norms, norm);
}

/* Where names do not say which gamma belongs to a variance, any nameless vector may. */
static void add_with_any_gamma(struct buffer *norms, const struct vector_group *group,
                               const struct vector *variance, size_t most)
{
    for (size_t i = 0; i < group->count && BUFFER_COUNT(norms, struct norm) < most; i++) {
        const struct vector *gamma = &group->vectors[i];
        if (gamma->job == JOB_UNKNOWN && gamma != variance)
            add_norm(norms, variance, gamma);
    }
    if (variance)
        add_norm(norms, variance, NULL);
}

static void list_norms(struct vector_groups *groups, struct vector_group *group)
{
    struct buffer norms = {0};
    size_t most = LIMIT_MATCH_SLICES - MIN(groups->norm_count, LIMIT_MATCH_SLICES);
    const struct vector *end = group->vectors + group->count;
    for (const struct vector *vector = group->vectors; vector < end; vector++) {
        struct span scope = vector->scope;
        const struct vector *gamma = vector_named(group, scope, JOB_GAMMA);
        if (vector->job == JOB_VARIANCE && gamma)
            add_norm(&norms, vector, gamma);
        else if (vector->job == JOB_VARIANCE)
            add_with_any_gamma(&norms, group, vector, most);
        else if (vector == gamma && !vector_named(group, scope, JOB_VARIANCE))
            add_norm(&norms, NULL, gamma);
    }
    for (const struct vector *vector = group->vectors; vector < end; vector++)
        if (vector->may_be_variance)
            add_with_any_gamma(&norms, group, vector, most);
    add_with_any_gamma(&norms, group, NULL, most);

    size_t count = BUFFER_COUNT(&norms, struct norm);
    if (count >= most)
        groups->work->stopped_early = true;
    group->norms = workspace_adopt(groups->work, &norms);
    if (group->norms)
        group->norm_count = count;
    groups->norm_count += count;
}

struct vector_group *vector_group_of(struct vector_groups *groups, uint64_t length)
{
    if (!groups->count)
        return NULL;
    struct vector_group *group =
        bsearch(&length, groups->items, groups->count, sizeof *group, order_of_sizes);
    if (group && !group->is_loaded) {
        group->is_loaded = true;
        hold_vectors(group);
        list_norms(groups, group);
    }
    return group;
}
