#include "analysis/match/fold/vectors.h"

#include "analysis/match/sizes.h"
#include "base/limits.h"

static int by_length_and_scope(const void *first, const void *second)
{
    const struct vector *a = first;
    const struct vector *b = second;
    int order = ORDER(a->weight->elements, b->weight->elements);
    order = order ? order : span_compare(a->naming.scope, b->naming.scope);
    return order ? order : ORDER(a->weight, b->weight);
}

static bool take_vector(struct vector *vector, struct weight *weight)
{
    *vector = (struct vector){naming_of(weight->path), weight};
    if (vector->naming.job == JOB_WEIGHT && weight->tensor->shape.rank == 1)
        vector->naming.job = JOB_GAMMA;
    /* The biases of attention have an axis for the heads. */
    return weight->is_weight && !weight->fault && weight->elements &&
           weight->elements <= LIMIT_MATCH_CHANNELS && vector->naming.job != JOB_KERNEL &&
           vector->naming.job != JOB_WEIGHT &&
           (weight->rank <= 1 || vector->naming.job == JOB_BIAS);
}

/* Numbers that a layer has in its config, where others have weights. */
static const struct setting {
    const char *class_name;
    const char *key;
    enum job job;
} settings[] = {
    {"Normalization", "mean", JOB_MEAN},
    {"Normalization", "variance", JOB_VARIANCE},
    {"Rescaling", "scale", JOB_UNKNOWN},
};

static bool take_setting(struct vector *vector, struct workspace *work, const struct layer *layer,
                         const struct setting *setting)
{
    json_t *list = json_object_get(layer->settings, setting->key);
    size_t count = json_array_size(list);
    if (!span_is(layer->class_name, setting->class_name) || !count || count > LIMIT_MATCH_CHANNELS)
        return false;
    struct weight *weight = WORKSPACE_NEW(work, struct weight, 1);
    struct real *reals = WORKSPACE_NEW(work, struct real, count);
    if (!weight || !reals)
        return false;
    for (size_t i = 0; i < count; i++)
        reals[i] = (struct real){(float)json_number_value(json_array_get(list, i))};
    *weight = weight_computed(work, reals, count);
    weight->path = layer->name;
    weight->layer = layer;
    *vector = (struct vector){{layer->name, setting->job}, weight};
    return true;
}

void vector_groups_init(struct vector_groups *groups, const struct model_side *side)
{
    struct vector *vectors = WORKSPACE_NEW(side->work, struct vector,
                                           side->count + side->layers->count * COUNT_OF(settings));
    size_t count = 0;
    for (size_t i = 0; vectors && i < side->count; i++)
        count += take_vector(&vectors[count], &side->weights[i]) &&
                 !(side->is_b && vectors[count].naming.job == JOB_UNKNOWN);
    for (size_t i = 0; vectors && i < side->layers->count; i++)
        for (size_t j = 0; j < COUNT_OF(settings); j++)
            count +=
                take_setting(&vectors[count], side->work, &side->layers->items[i], &settings[j]);
    sort_items(vectors, count, sizeof *vectors, by_length_and_scope);
    *groups =
        (struct vector_groups){side->work, WORKSPACE_NEW(side->work, struct vector_group, count)};
    for (size_t i = 0; groups->items && i < count; i++) {
        uint64_t length = vectors[i].weight->elements;
        if (!i || length != vectors[i - 1].weight->elements)
            groups->items[groups->count++] = (struct vector_group){length, &vectors[i]};
        groups->items[groups->count - 1].count++;
    }
}

const struct vector *vector_named(const struct vector_group *group, struct span scope, enum job job)
{
    size_t at = span_lower_bound(scope, group->vectors, group->count, sizeof *group->vectors);
    for (; at < group->count && span_equal(group->vectors[at].naming.scope, scope); at++)
        if (group->vectors[at].naming.job == job)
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
        vector.may_be_variance = vector.naming.job == JOB_UNKNOWN && vector.weight->tensor;
        for (uint64_t j = 0; vector.may_be_variance && j < group->length; j++)
            vector.may_be_variance = vector.weight->held[j].value >= 0;
        group->vectors[kept++] = vector;
    }
    group->count = kept;
}

/* Where names do not say which gamma belongs to a variance, any nameless vector may. */
static void list_with_any_gamma(struct buffer *norms, const struct vector_group *group,
                                const struct vector *variance, size_t most)
{
    for (size_t i = 0; i < group->count && BUFFER_COUNT(norms, struct norm) < most; i++) {
        const struct vector *gamma = &group->vectors[i];
        if (gamma->naming.job == JOB_UNKNOWN && gamma != variance)
            BUFFER_PUSH(norms, ((struct norm){variance, gamma}));
    }
    if (variance)
        BUFFER_PUSH(norms, ((struct norm){variance}));
}

static void list_norms(struct vector_groups *groups, struct vector_group *group)
{
    struct buffer norms = {0};
    size_t most = LIMIT_MATCH_SLICES - MIN(groups->norm_count, LIMIT_MATCH_SLICES);
    const struct vector *end = group->vectors + group->count;
    for (const struct vector *vector = group->vectors; vector < end; vector++) {
        struct span scope = vector->naming.scope;
        const struct vector *gamma = vector_named(group, scope, JOB_GAMMA);
        if (vector->naming.job == JOB_VARIANCE && gamma)
            BUFFER_PUSH(&norms, ((struct norm){vector, gamma}));
        else if (vector->naming.job == JOB_VARIANCE)
            list_with_any_gamma(&norms, group, vector, most);
        else if (vector == gamma && !vector_named(group, scope, JOB_VARIANCE))
            BUFFER_PUSH(&norms, ((struct norm){NULL, gamma}));
    }
    for (const struct vector *vector = group->vectors; vector < end; vector++)
        if (vector->may_be_variance)
            list_with_any_gamma(&norms, group, vector, most);
    list_with_any_gamma(&norms, group, NULL, most);

    struct error error;
    size_t count = BUFFER_COUNT(&norms, struct norm);
    if ((group->norms = arena_adopt(groups->work->arena, &norms, &error)))
        group->norm_count = count;
    else
        workspace_fail(groups->work, &error);
    groups->norm_count += count;
}

struct vector_group *vector_group_of(struct vector_groups *groups, uint64_t length)
{
    struct vector_group *group = groups->count ? bsearch(&length, groups->items, groups->count,
                                                         sizeof *group, order_of_sizes)
                                               : NULL;
    if (group && !group->is_loaded) {
        group->is_loaded = true;
        hold_vectors(group);
        list_norms(groups, group);
    }
    return group;
}
