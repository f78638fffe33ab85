#include "model/location.h"

#include "base/source.h"
#include "format/shard_name.h"
#include "format/state_file.h"

#include <unistd.h>

#define JUST_NOW_SECONDS 2

static const char *const saved_model_names[] = {"saved_model.pb", "saved_model.pbtxt",
                                                "saved_model.cpb", NULL};

bool location_copy(struct location *copy, const struct location *location, struct arena *arena,
                   struct error *error)
{
    *copy = *location;
    const char **texts[] = {&copy->path,   &copy->directory,         &copy->graph,
                            &copy->notice, &copy->checkpoint.prefix, &copy->checkpoint.table};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i] && !(*texts[i] = arena_copy(arena, span_of(*texts[i]), error)))
            return false;
    return true;
}

/* A link that leads nowhere counts, so that opening it says so. */
static bool has_entry(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

bool location_of_checkpoint(struct location *location, const struct checkpoint_files *files,
                            struct arena *arena, struct error *error)
{
    const char *meta = arena_printf(arena, error, "%s" META_SUFFIX, files->prefix);
    if (!meta)
        return false;
    *location = (struct location){
        .format = files->is_v1 ? FORMAT_V1_CHECKPOINT : FORMAT_CHECKPOINT,
        .path = files->prefix,
        .graph = has_entry(meta) ? meta : NULL,
        .checkpoint = *files,
    };
    if (!location->graph || strcmp(path_name(files->prefix), "export") != 0)
        return true;
    location->format = FORMAT_SESSION_BUNDLE;
    location->path = location->directory = path_directory(files->prefix, arena, error);
    return location->directory;
}

const char *saved_model_file_in(const struct listing *listing)
{
    for (const char *const *name = saved_model_names; *name; name++)
        if (listing_find(listing, span_of(*name), ""))
            return *name;
    return NULL;
}

bool is_saved_model_file_name(const char *name)
{
    return span_among(span_of(name), saved_model_names);
}

static bool checkpoint_within(const char *directory, const char *name,
                              struct checkpoint_files *files, struct arena *arena,
                              struct error *error)
{
    const char *prefix = path_join(directory, name, arena, error);
    return prefix && checkpoint_at(prefix, files, arena, error);
}

bool follow_state_file(const char *state_path, struct checkpoint_files *files, const char **named,
                       struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct source *source = source_open(state_path, &scratch, error);
    const char *directory = source ? path_directory(state_path, &scratch, error) : NULL;
    *files = (struct checkpoint_files){0};
    if (!directory || !(*named = state_file_latest(source, arena, error)))
        return false;

    /* A backslash is part of a name here, and a separator in a run that came from Windows. */
    char *slashed = arena_copy(&scratch, span_of(*named), error);
    if (!slashed)
        return false;
    for (char *at = slashed; (at = strchr(at, '\\'));)
        *at = '/';
    /* An empty prefix is recorded as the directory itself. */
    const char *last = strcmp(path_name(slashed), ".") == 0 ? "" : path_name(slashed);
    const char *candidates[] = {path_name(*named), last, slashed};
    for (size_t i = 0; i < COUNT_OF(candidates) && !files->prefix; i++) {
        if (candidates[i][0] != '/' &&
            !checkpoint_within(directory, candidates[i], files, arena, error))
            return false;
        if (files->prefix && strcmp(files->table, state_path) == 0)
            files->prefix = NULL;
    }
    return true;
}

/* The earliest SavedModels named their checkpoint in a state file. */
static bool find_variables(const char *directory, struct checkpoint_files *files,
                           struct arena *arena, struct error *error)
{
    static const char *const state_files[] = {"variables/" STATE_FILE_NAME, STATE_FILE_NAME};
    if (!checkpoint_within(directory, VARIABLES_PREFIX, files, arena, error))
        return error_is_permanent(error);
    for (size_t i = 0; i < COUNT_OF(state_files) && !files->prefix; i++) {
        const char *state = path_join(directory, state_files[i], arena, error);
        const char *named;
        if (!state ||
            (!follow_state_file(state, files, &named, arena, error) && !error_is_permanent(error)))
            return false;
    }
    return true;
}

bool location_of_saved_model(struct location *location, const char *directory,
                             const char *graph_name, struct arena *arena, struct error *error)
{
    const char *hub_marker = path_join(directory, "tfhub_module.pb", arena, error);
    const char *graph = path_join(directory, graph_name, arena, error);
    if (!hub_marker || !graph)
        return false;
    *location = (struct location){
        .format = has_entry(hub_marker) ? FORMAT_HUB_MODULE : FORMAT_SAVED_MODEL,
        .path = is_saved_model_file_name(graph_name) ? directory : graph,
        .directory = directory,
        .graph = graph,
    };
    return find_variables(directory, &location->checkpoint, arena, error);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* Folds a file into a hash. The status is left zeroed if the file is missing.
 */
static bool fold_file(uint64_t *hash, const char *path, struct stat *status)
{
    bool exists = path && stat(path, status) == 0;
    if (!exists)
        *status = (struct stat){0};
    uint64_t facts[] = {status->st_ino, (uint64_t)status->st_size, (uint64_t)status->st_mtim.tv_sec,
                        (uint64_t)status->st_mtim.tv_nsec};
    *hash = span_hash((struct span){(const char *)facts, sizeof facts}, *hash);

    return exists;
}

bool location_version(const struct location *location, struct model_version *version,
                      struct error *error)
{
    const struct checkpoint_files *files = &location->checkpoint;
    struct stat index;
    struct stat status;
    *version = (struct model_version){.has_all_shards = files->is_v1 || files->shard_count};
    fold_file(&version->index, files->prefix ? files->table : NULL, &index);
    fold_file(&version->all, location->graph, &status);
    version->mtime = is_later(status.st_mtim, index.st_mtim) ? status.st_mtim : index.st_mtim;
    for (unsigned i = 0; files->prefix && i < files->shard_count; i++) {
        AUTO(arena_free) struct arena scratch = {0};
        const char *path = checkpoint_shard_path(files, i, files->shard_count, &scratch, error);
        if (!path)
            return false;
        version->has_all_shards &= fold_file(&version->shards, path, &status);
        version->shard_is_ahead |= !files->is_v1 && is_later(status.st_mtim, index.st_mtim) &&
                                   labs(time(NULL) - status.st_ctime) <= JUST_NOW_SECONDS;
    }
    version->all += version->index + 2 * version->shards;
    return true;
}
