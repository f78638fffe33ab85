#include "formats/by_name.h"

#include "base/path.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/locate.h"
#include "formats/tensorflow/tensorflow.h"

const struct format *const by_name_format = &tensorflow_format;

bool by_name_locate(struct store *store, const char *path, struct location *location,
                    struct arena *arena, struct error *error)
{
    struct tf_location files;
    if (!tf_locate(store, path, &files, arena, error))
        return false;
    *location = (struct location){store, .notice = files.notice, .is_fallback = files.is_fallback};
    return !files.path || location_from_tf(location, store, &files, arena, error);
}

bool by_name_choose(struct store *store, const char *directory, const char **chosen,
                    struct arena *arena, struct error *error)
{
    struct tf_location files;
    bool located = tf_locate_save(store, directory, &files, arena, error);
    *chosen = located ? files.path : NULL;
    return located;
}

bool by_name_is_prefix(struct store *store, const char *path)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct checkpoint_files files;
    struct error ignored;
    return checkpoint_at(store, path, &files, &scratch, &ignored) && files.prefix &&
           (!files.is_v1 || files.shard_count);
}

static bool add(struct buffer *found, struct store *store, const struct tf_location *files,
                const char *name, bool is_folder, struct arena *arena, struct error *error)
{
    const struct checkpoint_files *checkpoint = &files->checkpoint;
    struct named_model model = {.name = name,
                                .is_folder = is_folder,
                                .is_guess =
                                    checkpoint->is_v1 && !checkpoint->shard_count && !files->graph};
    if (!location_from_tf(&model.location, store, files, arena, error))
        return false;
    BUFFER_PUSH(found, model);
    return buffer_ok(found, error);
}

/* A saver writes PREFIX_temp/part-00000 and then merges. A SavedModel writes its graph last. */
static bool is_draft(const struct checkpoint_files *files, const char *directory)
{
    struct span name = span_of(path_name(files->prefix));
    struct span folder = span_of(path_name(directory));
    return (span_starts_with(name, "part-") && span_contains(folder, "_temp")) ||
           (span_is(name, "variables") && span_is(folder, "variables"));
}

bool by_name_list(const struct listing *listing, struct buffer *found, struct arena *arena,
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
        if (is_draft(files, listing->directory) || (!files->is_v1 && !files->shard_count) ||
            (own.checkpoint.prefix && strcmp(own.checkpoint.prefix, files->prefix) == 0))
            continue;
        if (!location_of_checkpoint(store, &location, files, arena, error))
            return false;
        if (location.directory && !own.path)
            own = location;
        else if (!add(found, store, &location, *name ? name : "%", false, arena, error))
            return false;
    }
    const char *name = own.kind == TF_SESSION_BUNDLE ? "export" : "saved_model";
    return !own.path || add(found, store, &own, name, true, arena, error);
}

bool by_name_owns_file(const struct listing *listing, struct span name)
{
    static const char *const companions[] = {STATE_FILE_NAME, "fingerprint.pb", "keras_metadata.pb",
                                             "tfhub_module.pb", NULL};
    return span_among(name, companions) || is_saved_model_file_name(name.data) ||
           span_ends_with(name, INDEX_SUFFIX) || span_ends_with(name, META_SUFFIX) ||
           listing_find(listing, name, META_SUFFIX) || span_contains(name, ".tempstate") ||
           strip_shard_suffix(&name);
}

/* Estimator exports to temp-1646034756/, and renames that when it is done. */
bool by_name_owns_folder(struct span name, bool lies_in_model)
{
    static const char *const parts_of_model[] = {"variables", "assets", "assets.extra", "debug",
                                                 NULL};
    bool is_temporary = span_starts_with(name, "temp-") && name.size > 5 &&
                        strspn(name.data + 5, "0123456789") == name.size - 5;
    return is_temporary || (lies_in_model && span_among(name, parts_of_model));
}

bool by_name_is_finished(const struct location *location, const struct model_version *version,
                         bool *is_finished, struct error *error)
{
    const struct tf_location *files = location->format == by_name_format ? location->own : NULL;
    *is_finished = true;
    if (!files || files->directory || !files->checkpoint.prefix)
        return true;
    *is_finished = version->has_all_shards;
    return !*is_finished ||
           checkpoint_has_footer(location->store, &files->checkpoint, is_finished, error);
}
