#include "derived/difference.h"

#include "base/escape.h"
#include "catalog/locate.h"
#include "derived/computed.h"
#include "derived/draft.h"
#include "derived/namesakes.h"

struct difference_of {
    struct computation computation;
    const struct tensor *terms[2];
};

static bool compute_difference(const struct computation *computation, struct stretch stretch,
                               double *out)
{
    const struct tensor *const *terms = computation->ingredients.items;
    return stretch_read(stretch, terms[0], out) && stretch_add(stretch, terms[1], -1, out);
}

/* A tensor that cannot be read may have lost its type too. */
static bool stands_for_floats(const struct tensor *tensor)
{
    enum dtype_kind kind = tensor_dtype(tensor)->kind;
    return kind == KIND_FLOAT || kind == KIND_COMPLEX || tensor_is_quantized(tensor) ||
           tensor_is_damaged(tensor);
}

static uint32_t type_of_difference(const struct tensor *tensor)
{
    bool stays = tensor->dtype == DTYPE_FLOAT64 || tensor_dtype(tensor)->kind == KIND_COMPLEX;
    return stays ? tensor->dtype : DTYPE_FLOAT32;
}

static bool choose_terms(struct difference_of *difference, const struct namesakes *pair,
                         struct arena *arena, struct error *error)
{
    const struct tensor **terms = difference->terms;
    if (!require_fit(pair, error))
        return false;
    terms[0] = without_quantization(pair->own, arena, error);
    terms[1] = terms[0] ? without_quantization(pair->other, arena, error) : NULL;
    if (!terms[1])
        return false;
    difference->computation.ingredients = (struct ingredients){.items = terms, .count = 2};
    return true;
}

/* A pair that does not fit, as after a vocabulary has grown, spoils no other. */
static bool add_difference(struct draft *draft, const struct namesakes *pair, struct error *error)
{
    struct arena *arena = &draft->model->arena;
    struct difference_of *difference = ARENA_NEW(arena, struct difference_of, 1, error);
    if (!difference)
        return false;
    difference->computation.compute = compute_difference;
    bool fits = choose_terms(difference, pair, arena, error);
    struct tensor tensor =
        computed_tensor(pair->own, type_of_difference(pair->own), &difference->computation);
    if (!fits) {
        tensor.fault = arena_fault(arena, error);
        if (!tensor.fault)
            return false;
    }
    return draft_add_as(draft, tensor,
                        (struct tensor_path){.path = pair->path, .tensor = pair->own}, error);
}

/* The weights that are no part of the difference. */
struct leftovers {
    struct mentions own;
    struct mentions other;
    struct mentions integers;
};

static void leftovers_free(struct leftovers *leftovers)
{
    mentions_free(&leftovers->own);
    mentions_free(&leftovers->other);
    mentions_free(&leftovers->integers);
}

static bool describe(struct model *model, const struct model *other, struct leftovers *leftovers,
                     struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    size_t unpaired = leftovers->own.count;
    if (unpaired &&
        !model_notice(model, error,
                      "%zu weight%s left out, since %s has no namesake; see the summary", unpaired,
                      unpaired == 1 ? " is" : "s are", other->location.path))
        return false;
    buffer_add_text(&text, other->source);
    return add_to_recipe(model, "Minus", &text, error) &&
           add_names_to_recipe(model, "No namesake", &leftovers->own, "left out", error) &&
           add_names_to_recipe(model, "No namesake", &leftovers->other,
                               "only in the model that is subtracted", error) &&
           add_names_to_recipe(model, "No floats", &leftovers->integers, "left out", error);
}

static bool add_differences(struct draft *draft, const struct model *other, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(leftovers_free) struct leftovers leftovers = {0};
    struct namesake_list pairs;
    if (!find_namesakes_of(&pairs, draft->source, other, &scratch, error))
        return false;
    for (const struct namesakes *pair = pairs.items; pair < pairs.items + pairs.count; pair++) {
        if (pair->role != ROLE_WEIGHT)
            continue;
        if (!pair->own)
            mention(&leftovers.other, pair->path);
        else if (!stands_for_floats(pair->own))
            mention(&leftovers.integers, pair->path);
        else if (!pair->other)
            mention(&leftovers.own, pair->path);
        else if (!add_difference(draft, pair, error))
            return false;
    }
    if (draft->labels.size)
        return describe(draft->model, other, &leftovers, error);
    struct span first = span_before(buffer_span(&leftovers.own.text), ',');
    return fail(error, ERROR_WRONG_KIND,
                "%s has no namesake for any float weight of %s%s%s; see their names with smtool "
                "diff --shapes",
                other->location.path, draft->source->location.path, first.size ? ", such as " : "",
                show(first).text);
}

bool subtract_model(struct model **model, const char *other_path, struct error *error)
{
    AUTO(draft_free) struct draft draft = {0};
    if (!draft_begin(&draft, model, error))
        return false;
    struct model_options options = draft.model->options;
    options.tags = NULL;
    struct model *other = model_open_path(other_path, &options, error);
    return model_add_source(draft.model, other, error) && add_differences(&draft, other, error) &&
           draft_finish(&draft, error);
}
