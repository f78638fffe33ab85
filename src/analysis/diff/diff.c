#include "analysis/diff/diff.h"

#include "base/thread.h"
#include "model/inner_weights.h"
#include "model/whole.h"

void diff_free(struct diff *diff)
{
    arena_free(&diff->arena);
}

/* Decides what can be decided from the lists. Returns whether the elements have to be read. */
static bool needs_reading(const struct diff *diff, struct pair *pair)
{
    const struct tensor *a = pair->a.tensor;
    const struct tensor *b = pair->b.tensor;
    struct tolerance tolerance = diff->options.tolerance;
    uint32_t a_crc;
    uint32_t b_crc;
    if (!a || !b) {
        pair->change = a ? CHANGE_REMOVED : CHANGE_ADDED;
        return false;
    }
    if (a->fault || b->fault)
        return true;
    if (!shape_equal(a->shape, b->shape) || !dtypes_comparable(a, b, tolerance)) {
        pair->change = shape_equal(a->shape, b->shape) ? CHANGE_DTYPE : CHANGE_SHAPE;
        return false;
    }
    if (!diff->options.quick || !diff->is_whole || a->dtype != b->dtype || a->quantization ||
        b->quantization || !tensor_indexed_crc32c(a, &a_crc) || !tensor_indexed_crc32c(b, &b_crc))
        return true;
    if (a_crc == b_crc)
        return false;
    if (has_tolerance(tolerance))
        return true;
    pair->change = CHANGE_VALUES;
    return false;
}

struct work {
    struct diff *diff;
    atomic_uint_least64_t *progress;
    pthread_mutex_t lock; /* for the arena */
};

static bool measure_pair(void *context, size_t number, struct error *error)
{
    struct work *work = context;
    struct diff *diff = work->diff;
    struct pair *pair = &diff->pairing.pairs[number];
    struct difference difference;
    if (!needs_reading(diff, pair))
        return true;
    bool read = tensors_compare(pair->a.tensor, pair->b.tensor, diff->options.tolerance,
                                work->progress, &difference, error);
    if (!read)
        pair->change = CHANGE_UNREADABLE;
    else if (difference.quantization_differs)
        pair->change = CHANGE_QUANTIZATION;
    else if (difference.differing)
        pair->change = CHANGE_VALUES;
    if (pair->change == CHANGE_NONE)
        return true;
    HOLD(&work->lock);
    if (!read)
        return (pair->failure = arena_copy(&diff->arena, span_of(error->message), error));
    struct difference *kept = ARENA_NEW(&diff->arena, struct difference, 1, error);
    if (kept)
        *kept = difference;
    return (pair->difference = kept);
}

/* Whether a change may be no more than the same tensor under another path. */
static bool names_explain(const struct diff *diff, const struct pair *pair,
                          const struct tensor_paths *a_names, const struct pairing *by_name)
{
    const struct tensor *tensor = pair->a.tensor;
    if (!tensor || is_inner_weight(diff->a, tensor) || pair->change == CHANGE_NONE ||
        pair->change == CHANGE_UNREADABLE)
        return false;
    const struct tensor_label *label = &diff->a_labels[tensor_number(tensor)];
    if (label->holds_names)
        return diff->changed == 1;
    if (label->role == ROLE_COPY)
        return !span_equal(label->name, diff_name_of(diff, &pair->b));
    const struct pair *named = span_search(path_of_tensor(a_names, tensor), by_name->pairs,
                                           by_name->count, sizeof *by_name->pairs);
    return named && named->b.tensor && named->b.tensor != pair->b.tensor;
}

/* Names only help the reader here, so a model whose names are damaged does without. */
static bool find_names(struct diff *diff, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    if ((!(diff->a_labels = model_labels(diff->a, error)) && !error_is_permanent(error)) ||
        (!(diff->b_labels = model_labels(diff->b, error)) && !error_is_permanent(error)))
        return false;
    if (diff->options.matching != MATCH_PATH || !diff->a_labels || !diff->b_labels)
        return true;
    struct pairing by_name;
    const struct tensor_paths *a_names = by_name_paths(diff->a, error);
    if (!a_names || !pair_tensors(&by_name, diff->a, diff->b, MATCH_NAME, false, &scratch, error))
        return error_is_permanent(error);
    size_t of_a = 0;
    for (size_t i = 0; i < by_name.count; i++)
        if (by_name.pairs[i].a.tensor)
            by_name.pairs[of_a++] = by_name.pairs[i];
    by_name.count = of_a;
    for (size_t i = 0; i < diff->pairing.count && !diff->needs_names; i++)
        diff->needs_names = names_explain(diff, &diff->pairing.pairs[i], a_names, &by_name);
    return true;
}

bool diff_tensors(struct diff *diff, struct work_done *progress, struct error *error)
{
    diff->is_whole = model_require_whole(diff->a, error) && model_require_whole(diff->b, error);
    if ((!diff->is_whole && !error_is_permanent(error)) ||
        !pair_tensors(&diff->pairing, diff->a, diff->b, diff->options.matching,
                      diff->options.weights_only, &diff->arena, error))
        return false;
    for (size_t i = 0; i < diff->pairing.count; i++) {
        const struct tensor *a = diff->pairing.pairs[i].a.tensor;
        if (needs_reading(diff, &diff->pairing.pairs[i]))
            progress->total += a->element_size ? a->elements * a->element_size : tensor_cost(a);
    }
    struct work work = {diff, &progress->done, PTHREAD_MUTEX_INITIALIZER};
    if (!parallel_for(diff->pairing.count, measure_pair, &work, error))
        return false;
    for (size_t i = 0; i < diff->pairing.count; i++) {
        diff->changed += diff->pairing.pairs[i].change != CHANGE_NONE;
        diff->unreadable += diff->pairing.pairs[i].change == CHANGE_UNREADABLE;
    }
    return !diff->changed || find_names(diff, error);
}

const struct tensor_label *diff_label_of(const struct diff *diff, const struct tensor *tensor)
{
    bool is_of_a = tensor->set->memo == diff->a->memo;
    const struct tensor_label *labels = is_of_a ? diff->a_labels : diff->b_labels;
    if (!labels || is_inner_weight(is_of_a ? diff->a : diff->b, tensor))
        return NULL;
    return &labels[tensor_number(tensor)];
}

struct span diff_name_of(const struct diff *diff, const struct tensor_path *side)
{
    const struct tensor_label *label = side->tensor ? diff_label_of(diff, side->tensor) : NULL;
    return label ? label->name : SPAN("");
}
