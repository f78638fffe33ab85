#include "formats/hub/trainer.h"

#include "base/path.h"
#include "formats/hub/names.h"
#include "formats/registry.h"

#define STATE_NAME "trainer_state.json" /* is written after the weights */

bool is_trainer_step(const struct listing *folder)
{
    return listing_has(folder, STATE_NAME) || is_step_name(span_of(path_name(folder->directory)));
}

struct step {
    uint64_t number;
    const char *name;
};

static bool is_step(const struct listing *run, const struct listed_name *entry, struct step *step)
{
    step->name = entry->name.data;
    return parse_step_name(entry->name, &step->number) && listing_is_directory(run, entry);
}

bool is_trainer_run(const struct listing *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        if (is_step(folder, &folder->names[i], &(struct step){0}))
            return true;
    return false;
}

static bool is_saved(const struct listing *step)
{
    for (size_t i = 0; i < step->count; i++)
        if (parse_weights_name(step->names[i].name, &(struct weights_name){0}))
            return true;
    return listing_has(step, STATE_NAME) || listing_has(step, PIPELINE_NAME);
}

static int highest_first(const void *a, const void *b)
{
    return ORDER(((const struct step *)b)->number, ((const struct step *)a)->number);
}

static const char *explain(const char *chosen, const struct step *unfinished, struct arena *arena,
                           struct error *error)
{
    if (!unfinished)
        return arena_printf(arena, error, "chose %s, the highest step", chosen);
    return arena_printf(arena, error, "chose %s, since %s has no weights yet", chosen,
                        unfinished->name);
}

static bool claim_highest_step(const struct listing *run, struct claim *claim, struct arena *arena,
                               struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct step *steps = ARENA_NEW(&scratch, struct step, run->count, error);
    if (!steps)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < run->count; i++)
        count += is_step(run, &run->names[i], &steps[count]);
    sort_items(steps, count, sizeof *steps, highest_first);
    for (size_t i = 0; i < count; i++) {
        struct listing step;
        const char *path = path_join(run->directory, steps[i].name, arena, error);
        if (!path || !store_list(run->store, path, &step, &scratch, error))
            return false;
        if (!is_saved(&step))
            continue;
        claim->stand_in = path;
        claim->location.notice = explain(path, i ? steps : NULL, arena, error);
        return claim->location.notice;
    }
    return true;
}

/* Training scripts save it under names of their own: in final/, or as one safetensors file. */
static bool may_be_final(const struct listing *run, const struct listed_name *entry)
{
    if (listing_is_directory(run, entry))
        return span_starts_with(entry->name, "final");
    return span_ends_with(entry->name, ".safetensors") && entry->name.data[0] != '.';
}

bool claim_trainer_run(const struct listing *run, struct claim *claim, struct arena *arena,
                       struct error *error)
{
    const char *final = NULL;
    for (size_t i = 0; i < run->count; i++) {
        if (!may_be_final(run, &run->names[i]))
            continue;
        if (final)
            return true;
        final = run->names[i].name.data;
    }
    if (!final)
        return claim_highest_step(run, claim, arena, error);
    claim->stand_in = path_join(run->directory, final, arena, error);
    if (claim->stand_in)
        claim->location.notice = arena_printf(
            arena, error, "chose %s as the final model, over the run's steps", claim->stand_in);
    return claim->location.notice;
}

/* FSDP and DeepSpeed keep them in a folder within a step's. */
bool may_hold_weights(const struct listing *folder)
{
    for (size_t i = 0; i < folder->count; i++) {
        struct span name = folder->names[i].name;
        if (name.data[0] == '.' || span_ends_with(name, ".json") || formats_is_companion(name))
            continue;
        if (formats_know_extension(name.data) || listing_is_directory(folder, &folder->names[i]))
            return true;
    }
    return false;
}

bool refuse_lost_weights(const struct listing *folder, struct error *error)
{
    bool is_finished_step =
        listing_has(folder, STATE_NAME) && is_step_name(span_of(path_name(folder->directory)));
    return !is_finished_step || may_hold_weights(folder) ||
           fail(error, ERROR_DAMAGED,
                "%s is a finished step that has lost its weights; " COPY_AGAIN, folder->directory);
}
