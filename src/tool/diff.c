/* smtool diff */
#include "tool/diff.h"

#include "base/thread.h"

static void comparison_free(struct comparison *comparison)
{
    progress_stop(&comparison->progress);
    model_close(comparison->a);
    model_close(comparison->b);
    buffer_free(&comparison->pairs);
    buffer_free(&comparison->signature_changes);
    arena_free(&comparison->arena);
}

/* Decides what can be decided from the indexes. Returns whether the elements have to be read. */
static bool needs_reading(const struct invocation *invocation, struct pair *pair)
{
    const struct tensor *a = pair->a.tensor;
    const struct tensor *b = pair->b.tensor;
    struct tolerance tolerance = invocation->tolerance;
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
    if (!invocation->quick || a->dtype != b->dtype || !tensor_indexed_crc32c(a, &a_crc) ||
        !tensor_indexed_crc32c(b, &b_crc))
        return true;
    if (a_crc == b_crc)
        return false;
    if (tolerance.absolute > 0 || tolerance.relative > 0)
        return true;
    pair->change = CHANGE_VALUES;
    return false;
}

static bool compare_pair(void *context, size_t number, struct error *error)
{
    struct comparison *comparison = context;
    struct pair *pair = &BUFFER_ITEMS(&comparison->pairs, struct pair)[number];
    if (!needs_reading(comparison->invocation, pair))
        return true;
    pair->is_measured =
        tensors_compare(pair->a.tensor, pair->b.tensor, comparison->invocation->tolerance,
                        &comparison->progress.done, &pair->difference, error);
    if (pair->is_measured) {
        pair->change = pair->difference.differing ? CHANGE_VALUES : pair->change;
        return true;
    }
    HOLD(&comparison->lock);
    pair->change = CHANGE_UNREADABLE;
    return (pair->failure = arena_copy(&comparison->arena, span_of(error->message), error));
}

/* If part of a model cannot be listed, the rest is still compared, but the two are not called
 * equal. */
static bool open_side(const struct invocation *invocation, size_t side, struct model **model,
                      bool *is_whole, struct error *error)
{
    struct model_options options = invocation->tree.model;
    AUTO(model_release) struct model *plain = NULL;
    options.tags = NULL;
    if (!(*model = model_open_path(invocation->operands[side], &options, error)))
        return false;
    /* A checkpoint has no tags to choose among. */
    if (invocation->tree.model.tags && (*model)->graphs.content.kind == CONTENT_SAVED_MODEL) {
        plain = *model;
        if (!(*model = model_open(&plain->location, &invocation->tree.model, error)))
            return false;
    }
    const struct tensor_set *set = model_tensors(*model, error);
    if (!set)
        return false;
    if ((*model)->location.notice)
        say("%s", (*model)->location.notice);
    bool can_be_listed =
        !set->incomplete && !((*model)->graph_is_damaged && (*model)->location.directory);
    *is_whole &= can_be_listed;
    /* Under --quick nothing else would mention a missing shard. */
    if (can_be_listed && !(invocation->quick && problems_count(&(*model)->problems)))
        return true;
    const struct problems *problems = model_problems(*model, error);
    if (problems)
        say_first_problems(problems);
    return problems;
}

static bool compare(struct comparison *comparison, bool *is_whole, struct error *error)
{
    if (!open_side(comparison->invocation, 0, &comparison->a, is_whole, error) ||
        !open_side(comparison->invocation, 1, &comparison->b, is_whole, error))
        return false;
    progress_start(&comparison->progress, "comparing", 0);
    if (!pair_tensors(comparison, error))
        return false;
    struct pair *pairs = BUFFER_ITEMS(&comparison->pairs, struct pair);
    size_t count = BUFFER_COUNT(&comparison->pairs, struct pair);
    for (size_t i = 0; i < count; i++)
        if (needs_reading(comparison->invocation, &pairs[i]))
            comparison->progress.total += tensor_cost(pairs[i].a.tensor);
    bool compared = parallel_for(count, compare_pair, comparison, error);
    progress_stop(&comparison->progress);
    return compared && compare_signatures(comparison, error);
}

enum outcome run_diff(const struct invocation *invocation)
{
    AUTO(comparison_free)
    struct comparison comparison = {invocation, .lock = PTHREAD_MUTEX_INITIALIZER};
    AUTO(buffer_free) struct buffer out = {0};
    struct error error;
    bool is_whole = true;
    if (!compare(&comparison, &is_whole, &error))
        return give_up(&error);

    enum outcome outcome = !is_whole                           ? OUTCOME_TROUBLE
                           : comparison.signature_changes.size ? OUTCOME_PROBLEMS
                                                               : OUTCOME_FINE;
    for (size_t i = 0; i < BUFFER_COUNT(&comparison.pairs, struct pair); i++) {
        const struct pair *pair = &BUFFER_ITEMS(&comparison.pairs, struct pair)[i];
        if (pair->failure)
            say("cannot compare %s: %s", pair_path(pair).data, pair->failure);
        if (pair->change != CHANGE_NONE)
            outcome = MAX(outcome, pair->failure ? OUTCOME_TROUBLE : OUTCOME_PROBLEMS);
    }
    if (invocation->json)
        print_comparison_as_json(&out, &comparison, outcome == OUTCOME_FINE, &error);
    else
        print_comparison(&out, &comparison);
    return print_buffer(&out, &error) ? outcome : give_up(&error);
}
