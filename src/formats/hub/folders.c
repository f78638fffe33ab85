#include "formats/hub/folders.h"

#include "base/path.h"
#include "formats/hub/cache.h"
#include "formats/hub/names.h"
#include "formats/hub/pipeline.h"
#include "formats/hub/ranks.h"
#include "formats/hub/trainer.h"
#include "formats/hub/weights.h"

static bool claim_folder(const struct listing *folder, bool only_saves, struct claim *claim,
                         struct arena *arena, struct error *error)
{
    if (is_cache_entry(folder))
        return claim_snapshot(folder, claim, arena, error);
    if (!locate_pipeline(folder, &claim->location, arena, error))
        return false;
    if (!claim_is_made(claim) && !claim_weights(folder, only_saves, claim, arena, error))
        return false;
    if (claim_is_made(claim))
        return true;
    if (!refuse_lost_weights(folder, error))
        return false;
    if (claim->location.notice)
        return true;
    if (is_trainer_run(folder))
        return claim_trainer_run(folder, claim, arena, error);
    return note_ranks(folder, claim, arena, error);
}

/* Each file of weights is found by its probe, and has its config wherever it is opened from. */
static bool survey_folder(const struct listing *folder, struct survey *survey, struct arena *arena,
                          struct error *error)
{
    struct named_model pipeline = {.name = PIPELINE_NAME};
    if (!locate_pipeline(folder, &pipeline.location, arena, error))
        return false;
    if (pipeline.location.path)
        BUFFER_PUSH(&survey->models, pipeline);
    survey->needs_claim |= pipeline.location.path || is_cache_entry(folder) ||
                           listing_has(folder, CONFIG_NAME) ||
                           listing_has(folder, peft_library.config_name) ||
                           is_trainer_step(folder) || is_trainer_run(folder) || has_ranks(folder);
    return true;
}

static bool resolve(struct store *store, const char *path, struct location *location,
                    struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct listing folder;
    if (strcmp(path_name(path), PIPELINE_NAME) != 0 || !store_has(store, path))
        return true;
    const char *directory = path_directory(path, &scratch, error);
    return directory && store_list(store, directory, &folder, &scratch, error) &&
           locate_pipeline(&folder, location, arena, error);
}

/* A shard is reached through its index, and one that an earlier save has left is never loaded. */
static bool owns_file(const struct listing *folder, struct span name)
{
    return is_shard_name(name) && listing_has(folder, CONFIG_NAME) &&
           (listing_has(folder, "model.safetensors.index.json") ||
            listing_has(folder, "model.safetensors"));
}

static bool owns_folder(const struct listing *above, struct span name,
                        const struct location *parent)
{
    return is_cache_storage(above, name) || span_starts_with(name, "tmp-checkpoint-");
}

const struct folder_rules hub_folder_rules = {
    .claim = claim_folder,
    .survey = survey_folder,
    .resolve = resolve,
    .owns_file = owns_file,
    .owns_folder = owns_folder,
    .join_ranks = join_ranks,
};
