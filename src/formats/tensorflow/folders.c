#include "formats/tensorflow/folders.h"

#include "base/path.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/locate.h"

/* The neutral location of those files, with a copy of them in the arena. */
static bool describe(struct location *location, const struct tf_location *files,
                     struct arena *arena, struct error *error)
{
    struct tf_location *copy = ARENA_NEW(arena, struct tf_location, 1, error);
    if (!copy || !tf_location_copy(copy, files, arena, error))
        return false;
    *location = (struct location){.path = copy->path,
                                  .directory = copy->directory,
                                  .own = copy->path ? copy : NULL,
                                  .notice = copy->notice,
                                  .is_fallback = copy->is_fallback};
    return true;
}

static bool claim_folder(const struct listing *folder, bool only_saves, struct claim *claim,
                         struct arena *arena, struct error *error)
{
    struct tf_location files;
    if (!tf_locate_in(folder, only_saves, &files, &claim->has_ruin, arena, error))
        return false;
    return describe(&claim->location, &files, arena, error);
}

static bool resolve(struct store *store, const char *path, struct location *location,
                    struct arena *arena, struct error *error)
{
    struct tf_location files;
    return tf_locate(store, path, &files, arena, error) && describe(location, &files, arena, error);
}

static bool is_prefix(struct store *store, const char *path)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct checkpoint_files files;
    struct error ignored;
    return checkpoint_at(store, path, &files, &scratch, &ignored) && files.prefix &&
           (!files.is_v1 || files.shard_count);
}

static bool add(struct buffer *found, const struct tf_location *files, const char *name,
                bool is_folder, struct arena *arena, struct error *error)
{
    const struct checkpoint_files *checkpoint = &files->checkpoint;
    struct named_model model = {.name = name,
                                .is_folder = is_folder,
                                .is_guess =
                                    checkpoint->is_v1 && !checkpoint->shard_count && !files->graph};
    if (!describe(&model.location, files, arena, error))
        return false;
    BUFFER_PUSH(found, model);
    return buffer_ok(found, error);
}

/* A saver writes PREFIX_temp/part-00000 and then merges. A SavedModel writes its graph last. */
static bool is_draft(struct span prefix, const struct listing *listing)
{
    struct span folder = span_of(path_name(listing->directory));
    return (span_starts_with(prefix, "part-") && span_contains(folder, "_temp")) ||
           (span_is(prefix, "variables") && span_is(folder, "variables"));
}

/* Whether it is a state file, or a part of a model that lacks the rest. */
static bool calls_for_claim(const struct listing *listing, const struct listed_name *entry)
{
    struct span prefix = entry->name;
    if (span_is(prefix, STATE_FILE_NAME))
        return entry->type != DT_DIR;
    if (span_is(prefix, "variables"))
        return entry->type != DT_REG;
    return strip_data_shard_suffix(&prefix) && !listing_find(listing, prefix, INDEX_SUFFIX) &&
           !is_draft(prefix, listing);
}

static bool survey_folder(const struct listing *listing, struct survey *survey, struct arena *arena,
                          struct error *error)
{
    AUTO(buffer_free) struct buffer checkpoints = {0};
    struct store *store = listing->store;
    const char *graph_name = saved_model_file_in(listing);
    struct tf_location own = {0};
    if (!checkpoints_in(listing, &checkpoints, arena, error) ||
        (graph_name &&
         !location_of_saved_model(store, &own, listing->directory, graph_name, arena, error)))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&checkpoints, struct checkpoint_files); i++) {
        const struct checkpoint_files *files =
            &BUFFER_ITEMS(&checkpoints, struct checkpoint_files)[i];
        const char *name = path_name(files->prefix);
        struct tf_location location;
        if (is_draft(span_of(name), listing) ||
            (own.checkpoint.prefix && strcmp(own.checkpoint.prefix, files->prefix) == 0))
            continue;
        if (!files->is_v1 && !files->shard_count) {
            survey->needs_claim = true;
            continue;
        }
        if (!location_of_checkpoint(store, &location, files, arena, error))
            return false;
        if (location.directory && !own.path)
            own = location;
        else if (!add(&survey->models, &location, *name ? name : "%", false, arena, error))
            return false;
    }
    for (size_t i = 0; !graph_name && i < listing->count; i++)
        survey->needs_claim |= calls_for_claim(listing, &listing->names[i]);
    const char *name = own.kind == TF_SESSION_BUNDLE ? "export" : "saved_model";
    return !own.path || add(&survey->models, &own, name, true, arena, error);
}

/* Estimator exports to temp-1646034756/, and renames that when it is done. */
static bool owns_folder(const struct listing *above, struct span name,
                        const struct location *parent)
{
    static const char *const parts_of_model[] = {"variables", "assets", "assets.extra", "debug",
                                                 NULL};
    bool is_temporary = span_starts_with(name, "temp-") && name.size > 5 &&
                        strspn(name.data + 5, "0123456789") == name.size - 5;
    return is_temporary || (parent && span_among(name, parts_of_model));
}

static bool check_finished(const struct location *location, const struct model_version *version,
                           bool *is_finished, struct error *error)
{
    const struct tf_location *files = location->own;
    *is_finished = true;
    if (files->directory || !files->checkpoint.prefix)
        return true;
    *is_finished = version->has_all_shards;
    return !*is_finished ||
           checkpoint_has_footer(location->store, &files->checkpoint, is_finished, error);
}

const struct folder_rules tf_folder_rules = {
    .claim = claim_folder,
    .survey = survey_folder,
    .resolve = resolve,
    .is_prefix = is_prefix,
    .owns_file = tf_owns_file,
    .owns_folder = owns_folder,
    .is_finished = check_finished,
};
