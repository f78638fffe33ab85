#include "formats/dcp/unlisted.h"

#include "base/escape.h"
#include "base/interrupt.h"

bool count_unlisted(struct torch_file *file, const char *path, struct array_counts *counts,
                    struct error *error)
{
    AUTO(buffer_free) struct buffer roles = {0};
    return walk_for_roles(&file->value, &file->pickles, path, &roles, counts, error);
}

/* Trainers keep arrays in these all the time, and none of those is a weight. */
static bool is_state_of_training(struct span key)
{
    return span_contains_any(
        key, WORDS("loader", "metric", "optim", "param_groups", "random", "rng", "sched"));
}

/* A value that cannot be read is left to smtool check. */
static bool refuse_if_weights(const struct save_entry *entry, const char *path, struct error *error)
{
    AUTO(arena_free) struct arena sources = {0};
    AUTO(piece_pickles_free) struct torch_file file = {0};
    struct array_counts counts;
    if (!piece_unpickle(entry_pieces(entry), &file, &sources, error) ||
        !count_unlisted(&file, path, &counts, error))
        return error_is_permanent(error);
    return !counts.weights ||
           fail(error, ERROR_UNSUPPORTED,
                "%s: value %s holds floats in a tuple or an object, where smfs cannot list them; "
                "convert the save with PyTorch's dcp_to_torch_save, or do without them with -o "
                "noverify",
                path, show(entry->key).text);
}

static void *search_values(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    const struct save *save = model->own;
    for (size_t i = 0; i < save_entry_count(save); i++) {
        const struct save_entry *entry = save_entry_at(save, i);
        if (entry->is_tensor || entry->flaw || is_state_of_training(entry->key))
            continue;
        if (!keep_going(error) || !refuse_if_weights(entry, model->location.path, error))
            return NULL;
    }
    return (void *)model;
}

bool dcp_require_listed(const struct model *model, struct error *error)
{
    return model->options.verification == VERIFY_NEVER ||
           memo_get(model->memo, search_values, model, error);
}
