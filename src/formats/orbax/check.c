#include "formats/orbax/check.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "base/path.h"
#include "formats/orbax/layout.h"
#include "formats/orbax/step.h"

#define MOST_STEPS_ASKED 16

/* Another step of the same run that has its list of items. Its directory stays NULL if none does.
 */
static bool find_listed_step(const struct listing *step, struct listing *other, struct arena *arena,
                             struct error *error)
{
    struct listing run;
    const char *above = folder_above(step->directory, arena, error);
    if (!above || !store_list(step->store, above, &run, arena, error))
        return error_is_in_files_or_disk(error);
    for (size_t i = 0, asked = 0; i < run.count && asked < MOST_STEPS_ASKED; i++) {
        struct numbered_name number;
        struct listing next;
        if (!split_step_name(run.names[i].name, &number) || is_temporary_name(run.names[i].name))
            continue;
        if (!list_within(&run, &run.names[i], &next, arena, error))
            return false;
        asked++;
        if (listing_has(&next, STEP_METADATA_FILE) && !is_item(&next)) {
            *other = next;
            break;
        }
    }
    return true;
}

/* Leaves `*name` empty unless the other step has an item of arrays that this one lacks. */
static bool find_lost_item(const struct listing *step, const struct listing *other,
                           struct span *name, struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < other->count && !name->size; i++) {
        struct listing inner;
        if (listing_has(step, other->names[i].name.data))
            continue;
        if (!keep_going(error) || !list_within(other, &other->names[i], &inner, arena, error))
            return false;
        if (is_item(&inner))
            *name = other->names[i].name;
    }
    return true;
}

/* The releases that write this folder also give each step its list of items. */
static bool has_recent_item(const struct listing *step, struct arena *arena)
{
    for (size_t i = 0; i < step->count; i++) {
        struct listing inner;
        if (list_within(step, &step->names[i], &inner, arena, &(struct error){0}) &&
            listing_has(&inner, ARRAY_METADATA_FOLDER))
            return true;
    }
    return false;
}

bool orbax_check(const struct model *model, struct problems *problems, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct orbax_save *save = model->own;
    const char *path = model->location.path;
    struct listing step;
    if (!store_list(model->location.store, path, &step, &scratch, error))
        return false;
    if (listing_has(&step, STEP_METADATA_FILE) || is_item(&step))
        return true;
    struct listing other = {0};
    struct span lost = {0};
    if (!find_listed_step(&step, &other, &scratch, error) ||
        !find_lost_item(&step, &other, &lost, &scratch, error))
        return false;
    if (lost.size) {
        problems_report(problems, SEVERITY_ERROR, problem_of_error(ERROR_MISSING_SHARD), path,
                        "%s lacks both " STEP_METADATA_FILE
                        " and the item %s, which %s has; " COPY_AGAIN ", or name another step",
                        path, show(lost).text, other.directory);
        return true;
    }
    bool has_lost_list = has_recent_item(&step, &scratch);
    problems_report(problems, has_lost_list ? SEVERITY_WARNING : SEVERITY_NOTE,
                    PROBLEM_UNLISTED_TENSORS, path,
                    "%s has no " STEP_METADATA_FILE
                    ", so smfs cannot tell whether it should have more items than %.*s; %s",
                    path, (int)save->items.size, save->items.data,
                    has_lost_list ? COPY_AGAIN : "early releases of Orbax wrote none");
    return true;
}
