#include "formats/tensorflow/checkpoint/steps.h"

#include "base/path.h"
#include "base/step_order.h"

static int compare_steps(const struct checkpoint_files *a, const struct checkpoint_files *b)
{
    return step_order(path_name(a->prefix), path_name(b->prefix));
}

/* Gathers those that share the highest step. Only a contender is opened, and later names mostly
 * have higher steps, so a long run costs few footers. */
static bool find_highest(struct store *store, const struct buffer *all, bool must_be_finished,
                         struct buffer *highest, struct error *error)
{
    for (size_t i = BUFFER_COUNT(all, struct checkpoint_files); i-- > 0;) {
        const struct checkpoint_files *files = &BUFFER_ITEMS(all, struct checkpoint_files)[i];
        int order = highest->size
                        ? compare_steps(files, BUFFER_ITEMS(highest, struct checkpoint_files))
                        : 1;
        bool counts = files->shard_count; /* names then leave no doubt, unlike a lone faiss.index */
        if (order >= 0 && must_be_finished && !checkpoint_has_footer(store, files, &counts, error))
            return false;
        if (order < 0 || !counts)
            continue;
        if (order > 0)
            highest->size = 0;
        BUFFER_PUSH(highest, *files);
    }
    return buffer_ok(highest, error);
}

bool choose_highest_step(const struct listing *listing, struct checkpoint_files *chosen,
                         struct buffer *notice, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer all = {0};
    AUTO(buffer_free) struct buffer highest = {0};
    *chosen = (struct checkpoint_files){0};
    /* If none is finished, one is chosen all the same, so that opening it says what is wrong. */
    if (!checkpoints_in(listing, &all, arena, error) ||
        !find_highest(listing->store, &all, true, &highest, error) ||
        (!highest.size && !find_highest(listing->store, &all, false, &highest, error)))
        return false;
    const struct checkpoint_files *tied = BUFFER_ITEMS(&highest, struct checkpoint_files);
    size_t count = BUFFER_COUNT(&highest, struct checkpoint_files);
    if (count > 1) {
        AUTO(buffer_free) struct buffer names = {0};
        for (size_t i = 0; i < count; i++)
            list_for_message(&names, i, path_name(tied[count - 1 - i].prefix));
        return fail(error, ERROR_AMBIGUOUS,
                    "%s holds %zu checkpoints that no step number tells apart: %s; name one of "
                    "them, or use -o all",
                    listing->directory, count, buffer_text(&names));
    }
    if (count)
        *chosen = *tied;
    if (count && (notice->size || has_several_models(listing)))
        buffer_printf(notice, "chose %s, the highest finished step", chosen->prefix);
    return true;
}

bool has_several_models(const struct listing *listing)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer found = {0};
    struct error ignored;
    checkpoints_in(listing, &found, &scratch, &ignored);
    size_t count = 0;
    for (size_t i = 0; i < listing->count; i++)
        count += span_ends_with(listing->names[i].name, ".pb");
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct checkpoint_files); i++) {
        const struct checkpoint_files *files = &BUFFER_ITEMS(&found, struct checkpoint_files)[i];
        count += !files->is_v1 || has_step(path_name(files->prefix));
    }
    return count > 1;
}
