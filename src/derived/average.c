#include "derived/average.h"

#include "analysis/history/find_run.h"
#include "base/escape.h"
#include "derived/computed.h"
#include "derived/draft.h"
#include "derived/namesakes.h"
#include "model/inner_weights.h"
#include "model/names/labels.h"
#include "model/weights.h"
#include "model/whole.h"

bool choose_checkpoints(struct run *run, const char *path, size_t wanted, struct error *error)
{
    if (!run_find(run, &path, 1, error))
        return false;
    if (run->count == 1 && wanted != 1)
        return fail(
            error, ERROR_WRONG_KIND,
            "%s is one checkpoint, so there is nothing to average; give the folder of a run", path);
    if (run->count < wanted)
        return fail(error, ERROR_NOT_FOUND,
                    "%s has %zu checkpoints, and not %zu; give -o average=%zu or fewer", path,
                    run->count, wanted, run->count);
    if (wanted) {
        run->members += run->count - wanted;
        run->count = wanted;
    }
    for (size_t i = 0; i < run->count; i++)
        if (run->members[i].failure)
            return fail(error, ERROR_DAMAGED, "cannot average %s: %s", run->members[i].name,
                        run->members[i].failure);
    return true;
}

VECTORISED static void divide(double *values, size_t count, double divisor)
{
    for (size_t i = 0; i < count; i++)
        values[i] /= divisor;
}

/* The last checkpoint is the first ingredient. The sum is taken in the order of the run. */
static bool compute_mean(const struct computation *computation, struct stretch stretch, double *out)
{
    const struct tensor *const *terms = computation->ingredients.items;
    size_t count = computation->ingredients.count;
    if (!stretch_read(stretch, terms[1 % count], out))
        return false;
    for (size_t i = 2; i <= count; i++)
        if (!stretch_add(stretch, terms[i % count], 1, out))
            return false;
    divide(out, stretch.count * dtype_parts(tensor_dtype(terms[0])), (double)count);
    return true;
}

struct mean {
    struct computation computation;
    const struct tensor **terms; /* NULL for a tensor that stays the last checkpoint's */
};

struct averaging {
    struct model *model;
    const struct model *last;
    const struct tensor_set *set; /* of the last */
    size_t checkpoint_count;
    struct mean *means;         /* for each tensor of the last, and then each inner constant */
    struct mentions unaveraged; /* floats that an earlier checkpoint lacks */
};

static void averaging_free(struct averaging *averaging)
{
    mentions_free(&averaging->unaveraged);
}

static struct mean *mean_of(const struct averaging *averaging, const struct tensor *tensor)
{
    size_t before = tensor->set == averaging->set ? 0 : averaging->set->count;
    return &averaging->means[before + tensor_number(tensor)];
}

static bool require_unquantized(const struct tensor *tensor, struct error *error)
{
    if (!tensor_is_quantized(tensor))
        return true;
    return fail(error, ERROR_UNSUPPORTED,
                "%s: tensor %s is quantized, and its mean would need other scales; average the "
                "checkpoints before they are quantized",
                tensor_file(tensor), show(tensor->key).text);
}

static bool start_mean(struct averaging *averaging, const struct tensor *tensor,
                       struct error *error)
{
    struct mean *mean = mean_of(averaging, tensor);
    if (!require_unquantized(tensor, error))
        return false;
    if (mean->terms || !holds_plain_floats(tensor))
        return true;
    mean->terms = ARENA_NEW(&averaging->model->arena, const struct tensor *,
                            averaging->checkpoint_count, error);
    if (!mean->terms)
        return false;
    mean->terms[0] = tensor;
    mean->computation = (struct computation){.ingredients = {.items = mean->terms, .count = 1},
                                             .compute = compute_mean};
    return true;
}

static bool start_means(struct averaging *averaging, struct error *error)
{
    const struct tensor_paths *weights = model_weights(averaging->last, error);
    const struct tensor_set *inner = weights ? inner_constants(averaging->last, error) : NULL;
    averaging->set = inner ? model_tensors(averaging->last, error) : NULL;
    if (!averaging->set)
        return false;
    averaging->means = ARENA_NEW(&averaging->model->arena, struct mean,
                                 averaging->set->count + inner->count, error);
    if (!averaging->means)
        return false;
    for (size_t i = 0; i < averaging->set->count; i++)
        if (!start_mean(averaging, &averaging->set->tensors[i], error))
            return false;
    for (size_t i = 0; i < weights->count; i++)
        if (!start_mean(averaging, weights->sorted[i].tensor, error))
            return false;
    return true;
}

/* An optimizer has no state before its first step, so only weights have to be in all. */
static bool add_term(struct averaging *averaging, const struct model *earlier,
                     const struct namesakes *pair, struct error *error)
{
    if (pair->role == ROLE_WEIGHT && (!pair->own || !pair->other))
        return fail(error, ERROR_WRONG_KIND,
                    "weight %s is in %s, but not in %s; average only checkpoints of one model, "
                    "such as the last few with -o average=N",
                    show(pair->path).text, (pair->own ? averaging->last : earlier)->location.path,
                    (pair->own ? earlier : averaging->last)->location.path);
    struct mean *mean = pair->own ? mean_of(averaging, pair->own) : NULL;
    if (!mean || !mean->terms)
        return true;
    if (pair->other && require_unquantized(pair->other, error) && require_fit(pair, error)) {
        mean->terms[mean->computation.ingredients.count++] = pair->other;
        return true;
    }
    mean->terms = NULL;
    mention(&averaging->unaveraged, pair->path);
    return pair->role != ROLE_WEIGHT;
}

static bool add_checkpoint(struct averaging *averaging, const struct run_member *member,
                           struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct model *earlier = model_open(&member->location, &averaging->model->options, error);
    struct namesake_list pairs;
    if (!model_add_source(averaging->model, earlier, error) ||
        !find_namesakes_of(&pairs, averaging->last, earlier, &scratch, error))
        return false;
    for (size_t i = 0; i < pairs.count; i++)
        if (!add_term(averaging, earlier, &pairs.items[i], error))
            return false;
    return true;
}

static struct tensor averaged(const struct averaging *averaging, const struct tensor *tensor)
{
    const struct mean *mean = mean_of(averaging, tensor);
    return mean->terms ? computed_tensor(tensor, tensor->dtype, &mean->computation) : *tensor;
}

static bool find_means(struct averaging *averaging, const struct run *run, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    if (!start_means(averaging, error))
        return false;
    for (size_t i = 0; i + 1 < run->count; i++)
        if (!add_checkpoint(averaging, &run->members[i], error))
            return false;
    buffer_printf(&text, "%zu checkpoint%s:", run->count, plural(run->count));
    for (size_t i = 0; i < run->count; i++)
        buffer_printf(&text, "%s %s", i ? "," : "", run->members[i].name);
    return add_to_recipe(averaging->model, "Mean of", &text, error) &&
           add_names_to_recipe(averaging->model, "Not averaged", &averaging->unaveraged,
                               "an earlier checkpoint has none such", error);
}

/* A graph that holds its weights would still show the old ones, so it is left behind. */
static bool average_constants(struct model **model, const struct run *run, struct error *error)
{
    AUTO(draft_free) struct draft draft = {0};
    if (!draft_begin(&draft, model, error))
        return false;
    AUTO(averaging_free)
    struct averaging averaging = {
        .model = *model, .last = draft.source, .checkpoint_count = run->count};
    const struct tensor_paths *weights = model_weights(draft.source, error);
    if (!weights || !find_means(&averaging, run, error))
        return false;
    for (const struct tensor_path *weight = weights->sorted;
         weight < weights->sorted + weights->count; weight++)
        if (!draft_add_as(&draft, averaged(&averaging, weight->tensor), *weight, error))
            return false;
    return draft_finish(&draft, error);
}

static bool are_listed_alike(const struct tensor_set *a, const struct tensor_set *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!span_equal(a->tensors[i].key, b->tensors[i].key) ||
            tensor_type_compare(&a->tensors[i], &b->tensors[i]) != 0)
            return false;
    return a->count == b->count;
}

/* The means take the places of the model's own tensors, so that its graph, its layers and its
 * writer still find them. Their values come from a second opening, which stays as it is. */
static bool average_variables(struct model *model, const struct run *run, struct error *error)
{
    /* The labels tell a copy by its stored checksum, and so have to be worked out first. */
    if (!model_require_listed(model, error) || !model_labels(model, error))
        return false;
    struct model *last = model_open(&model->location, &model->options, error);
    if (!last || !model_keep(model, last, error))
        return false;
    if (!are_listed_alike(&model->tensors, &last->tensors))
        return fail(error, ERROR_CHANGED, "%s is being saved again; try again once that is done",
                    model->location.path);
    AUTO(averaging_free)
    struct averaging averaging = {.model = model, .last = last, .checkpoint_count = run->count};
    if (!find_means(&averaging, run, error))
        return false;
    struct tensor *tensors = (struct tensor *)model->tensors.tensors;
    for (size_t i = 0; i < model->tensors.count; i++)
        if (averaging.means[i].terms)
            tensors[i] =
                computed_tensor(&tensors[i], tensors[i].dtype, &averaging.means[i].computation);
    model->fingerprint_count = 0;
    return true;
}

struct model *open_average(const struct run *run, struct error *error)
{
    struct model *model = model_open(&run->members[run->count - 1].location, run->options, error);
    if (!model)
        return NULL;
    bool is_averaged = model_holds_constants(model) ? average_constants(&model, run, error)
                                                    : average_variables(model, run, error);
    if (is_averaged)
        return model;
    model_close(model);
    return NULL;
}
