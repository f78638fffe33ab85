#include "formats/tensorflow/location.h"

#include "base/path.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/checkpoint/state_file.h"
#include "io/source.h"
#include "model/assets.h"

#include <errno.h>
#include <limits.h>

#define JUST_NOW_SECONDS 2

static const char *const saved_model_names[] = {"saved_model.pb", "saved_model.pbtxt",
                                                "saved_model.cpb", NULL};

bool tf_location_copy(struct tf_location *copy, const struct tf_location *location,
                      struct arena *arena, struct error *error)
{
    *copy = *location;
    const char **texts[] = {&copy->path,   &copy->directory,         &copy->graph,
                            &copy->notice, &copy->checkpoint.prefix, &copy->checkpoint.table};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i] && !(*texts[i] = arena_copy(arena, span_of(*texts[i]), error)))
            return false;
    return true;
}

bool location_of_checkpoint(struct store *store, struct tf_location *location,
                            const struct checkpoint_files *files, struct arena *arena,
                            struct error *error)
{
    const char *meta = arena_printf(arena, error, "%s" META_SUFFIX, files->prefix);
    if (!meta)
        return false;
    *location = (struct tf_location){
        .kind = files->is_v1 ? TF_V1_CHECKPOINT : TF_CHECKPOINT,
        .path = files->prefix,
        .graph = store_has(store, meta) ? meta : NULL,
        .checkpoint = *files,
    };
    if (!location->graph || strcmp(path_name(files->prefix), "export") != 0)
        return true;
    location->kind = TF_SESSION_BUNDLE;
    location->path = location->directory = path_directory(files->prefix, arena, error);
    return location->directory;
}

const char *saved_model_file_in(const struct listing *listing)
{
    for (const char *const *name = saved_model_names; *name; name++)
        if (listing_has(listing, *name))
            return *name;
    return NULL;
}

bool is_saved_model_file_name(const char *name)
{
    return span_among(span_of(name), saved_model_names);
}

bool is_variables_file(struct span path)
{
    if (!span_strip_suffix(&path, INDEX_SUFFIX) && strip_shard_suffix(&path))
        span_strip_suffix(&path, DATA_SUFFIX);
    return span_is(path, VARIABLES_PREFIX);
}

static bool checkpoint_within(struct store *store, const char *directory, const char *name,
                              struct checkpoint_files *files, struct arena *arena,
                              struct error *error)
{
    const char *prefix = path_join(directory, name, arena, error);
    return prefix && checkpoint_at(store, prefix, files, arena, error);
}

static const char *read_state_file(struct store *store, const char *path, struct arena *arena,
                                   struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct source *source = store_open(store, path, &scratch, error);
    return source && source_verify(source, error) ? state_file_latest(source, arena, error) : NULL;
}

/* A run may have been copied to a folder above it. The original has the same state file. */
static bool is_original(struct store *store, const struct checkpoint_files *files,
                        const char *named)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    const char *directory = path_directory(files->prefix, &scratch, &ignored);
    const char *state =
        directory ? path_join(directory, STATE_FILE_NAME, &scratch, &ignored) : NULL;
    const char *also_named = state ? read_state_file(store, state, &scratch, &ignored) : NULL;
    return also_named && strcmp(also_named, named) == 0;
}

/* The longest tail of the recorded path that leads to a checkpoint in a folder below. */
static bool find_below(struct store *store, const char *directory, const char *slashed,
                       const char *named, struct checkpoint_files *files, struct arena *arena,
                       struct error *error)
{
    for (const char *tail = slashed, *slash; !files->prefix && (slash = strchr(tail, '/'));
         tail = slash + 1) {
        struct span rest = span_of(tail);
        if (span_starts_with_any(rest, (const char *[]){"/", "./", "../", NULL}) ||
            span_contains(rest, "/../"))
            continue;
        if (!checkpoint_within(store, directory, tail, files, arena, error))
            return false;
        if (files->prefix && is_original(store, files, named))
            files->prefix = NULL;
    }
    return true;
}

bool follow_state_file(struct store *store, const char *state_path, struct checkpoint_files *files,
                       const char **named, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *directory = path_directory(state_path, &scratch, error);
    *files = (struct checkpoint_files){0};
    if (!directory || !(*named = read_state_file(store, state_path, arena, error)))
        return false;
    if (strlen(*named) >= PATH_MAX)
        return true;

    /* A backslash is part of a name here, and a separator in a run that came from Windows. */
    char *slashed = arena_copy(&scratch, span_of(*named), error);
    if (!slashed)
        return false;
    for (char *at = slashed; (at = strchr(at, '\\'));)
        *at = '/';
    if (!find_below(store, directory, slashed, *named, files, arena, error))
        return false;
    /* An empty prefix is recorded as the directory itself. */
    const char *last = strcmp(path_name(slashed), ".") == 0 ? "" : path_name(slashed);
    const char *candidates[] = {path_name(*named), last, slashed};
    for (size_t i = 0; i < COUNT_OF(candidates) && !files->prefix; i++) {
        if (candidates[i][0] != '/' &&
            !checkpoint_within(store, directory, candidates[i], files, arena, error))
            return false;
        if (files->prefix && strcmp(files->table, state_path) == 0)
            files->prefix = NULL;
    }
    return true;
}

/* The earliest SavedModels named their checkpoint in a state file. */
static bool find_variables(struct store *store, const char *directory,
                           struct checkpoint_files *files, struct arena *arena, struct error *error)
{
    static const char *const state_files[] = {"variables/" STATE_FILE_NAME, STATE_FILE_NAME};
    if (!checkpoint_within(store, directory, VARIABLES_PREFIX, files, arena, error))
        return error_is_permanent(error);
    for (size_t i = 0; i < COUNT_OF(state_files) && !files->prefix; i++) {
        const char *state = path_join(directory, state_files[i], arena, error);
        const char *named;
        if (!state || (!follow_state_file(store, state, files, &named, arena, error) &&
                       !error_is_permanent(error)))
            return false;
    }
    return true;
}

bool location_of_saved_model(struct store *store, struct tf_location *location,
                             const char *directory, const char *graph_name, struct arena *arena,
                             struct error *error)
{
    const char *hub_marker = path_join(directory, "tfhub_module.pb", arena, error);
    const char *graph = path_join(directory, graph_name, arena, error);
    if (!hub_marker || !graph)
        return false;
    *location = (struct tf_location){
        .kind = store_has(store, hub_marker) ? TF_HUB_MODULE : TF_SAVED_MODEL,
        .path = is_saved_model_file_name(graph_name) ? directory : graph,
        .directory = directory,
        .graph = graph,
    };
    return find_variables(store, directory, &location->checkpoint, arena, error);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

bool tf_location_version(struct store *store, const struct tf_location *location,
                         struct model_version *version, struct error *error)
{
    const struct checkpoint_files *files = &location->checkpoint;
    struct stat index;
    struct stat status;
    *version = (struct model_version){.has_all_shards = files->is_v1 || files->shard_count};
    version_fold(&version->index, store, files->prefix ? files->table : NULL, &index);
    version_fold(&version->all, store, location->graph, &status);
    version->mtime = is_later(status.st_mtim, index.st_mtim) ? status.st_mtim : index.st_mtim;
    for (unsigned i = 0; files->prefix && i < files->shard_count; i++) {
        AUTO(arena_free) struct arena scratch = {0};
        const char *path = checkpoint_shard_path(files, i, files->shard_count, &scratch, error);
        if (!path)
            return false;
        version->has_all_shards &= version_fold(&version->shards, store, path, &status);
        version->shard_is_ahead |= !files->is_v1 && is_later(status.st_mtim, index.st_mtim) &&
                                   labs(time(NULL) - status.st_ctime) <= JUST_NOW_SECONDS;
    }
    version->all += version->index + 2 * version->shards;
    if (files->is_v1)
        version->index = 0; /* each of its files has its own */
    return assets_fold_version(&version->all, store, location->directory, error);
}

/* Serving uses absl::SimpleAtoi, which allows a sign, and spaces around the number. */
bool parse_serving_version(const char *name, int64_t *version)
{
    char *end;
    errno = 0;
    *version = strtoll(name, &end, 10);
    return end != name && !errno && !end[strspn(end, " \t\n\v\f\r")];
}
