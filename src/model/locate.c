#include "model/locate.h"

#include "format/shard_name.h"
#include "format/sniff.h"
#include "model/locate_hints.h"
#include "model/steps.h"

#include <dirent.h>
#include <errno.h>

/* Model folders hold few files; a data set is not worth sniffing through. */
#define MOST_FILES_SNIFFED 500

/* Each step below leaves location->path NULL if it finds nothing, and fails only to give up. */
struct search {
    struct location *location;
    struct arena *arena;
    struct error *error;
    struct buffer notice;
    bool is_fallback;
};

static void search_free(struct search *search)
{
    buffer_free(&search->notice);
}

static bool found(const struct search *search)
{
    return search->location->path;
}

static bool take_checkpoint(struct search *search, const struct checkpoint_files *files)
{
    return !files->prefix ||
           location_of_checkpoint(search->location, files, search->arena, search->error);
}

static bool try_prefix(struct search *search, struct span prefix)
{
    struct checkpoint_files files;
    const char *path = arena_copy(search->arena, prefix, search->error);
    return path && checkpoint_at(path, &files, search->arena, search->error) &&
           take_checkpoint(search, &files);
}

static bool take_saved_model(struct search *search, const char *graph)
{
    const char *directory = path_directory(graph, search->arena, search->error);
    return directory && location_of_saved_model(search->location, directory, path_name(graph),
                                                search->arena, search->error);
}

static bool take_graph_file(struct search *search, const char *path, enum content_kind kind)
{
    if (kind == CONTENT_SAVED_MODEL || kind == CONTENT_CHUNKED_SAVED_MODEL)
        return take_saved_model(search, path);
    *search->location =
        (struct location){.format = kind == CONTENT_GRAPH ? FORMAT_GRAPH : FORMAT_META_GRAPH,
                          .path = path,
                          .graph = path};
    return true;
}

static bool is_graph(enum content_kind kind)
{
    return kind >= CONTENT_SAVED_MODEL;
}

static bool try_highest_step(struct search *search, const struct listing *listing)
{
    struct checkpoint_files files;
    return choose_highest_step(listing, &files, &search->notice, search->arena, search->error) &&
           take_checkpoint(search, &files);
}

/* The original of a copied run comes last: after any checkpoint that the copy itself holds. */
static bool try_state_file(struct search *search, const struct listing *listing, const char *state)
{
    struct checkpoint_files files;
    const char *named = NULL;
    if (!follow_state_file(state, &files, &named, search->arena, search->error)) {
        if (!error_is_permanent(search->error))
            return false;
        buffer_printf(&search->notice, "%s. ", search->error->message);
        search->is_fallback = true;
        return try_highest_step(search, listing);
    }
    if (files.prefix) {
        if (has_several_models(listing))
            buffer_printf(&search->notice, "chose %s, which %s names", files.prefix, state);
        return take_checkpoint(search, &files);
    }
    search->is_fallback = true;
    buffer_printf(&search->notice, "%s names %s, which is not in that folder. ", state, named);
    if (!try_highest_step(search, listing))
        return false;
    if (found(search) || named[0] != '/')
        return true;
    if (!try_prefix(search, span_of(named)) && !error_is_permanent(search->error))
        return false;
    if (found(search))
        buffer_printf(&search->notice, "chose the original, %s", named);
    return true;
}

static bool try_checkpoints(struct search *search, const struct listing *listing)
{
    const struct listed_name *entry = listing_find(listing, SPAN(STATE_FILE_NAME), "");
    if (!entry || listing_is_directory(listing, entry))
        return try_highest_step(search, listing);
    const char *state =
        path_join(listing->directory, STATE_FILE_NAME, search->arena, search->error);
    return state && try_state_file(search, listing, state);
}

/* A file that cannot be read is passed over, like one of another kind. */
static bool sniff_path(const char *path, struct content *content, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct source *source = source_open(path, &scratch, error);
    *content = (struct content){0};
    return (source && sniff(source, content, error)) || error_is_permanent(error);
}

static bool locate_file(struct search *search, const char *path);

static bool try_only_file(struct search *search, const struct listing *listing, struct hints *hints)
{
    AUTO(buffer_free) struct buffer names = {0};
    const char *only = NULL;
    size_t count = 0;
    for (size_t i = 0; i < MIN(listing->count, MOST_FILES_SNIFFED); i++) {
        const char *name = listing->names[i].name.data;
        if (listing->names[i].type == DT_DIR || name[0] == '.')
            continue;
        const char *path = path_join(listing->directory, name, search->arena, search->error);
        struct content content;
        if (!path || !sniff_path(path, &content, search->error))
            return false;
        hints_note_file(hints, path, &content);
        if (is_graph(content.kind) || content.kind == CONTENT_V1_CHECKPOINT) {
            hints_list_name(&names, count++, name);
            only = path;
        }
    }
    if (count > 1)
        return fail(search->error, ERROR_AMBIGUOUS, "%s holds %zu models: %s; name one of them",
                    listing->directory, count, buffer_text(&names));
    return !only || locate_file(search, only);
}

/* A SavedModel that has lost its graph still has its variables. */
static bool try_variables_alone(struct search *search, const struct listing *listing)
{
    struct location location;
    if (!listing_find(listing, SPAN("variables"), ""))
        return true;
    if (!location_of_saved_model(&location, listing->directory, "saved_model.pb", search->arena,
                                 search->error))
        return false;
    if (location.checkpoint.prefix)
        *search->location = location;
    return true;
}

bool parse_serving_version(const char *name, int64_t *version)
{
    char *end;
    errno = 0;
    *version = strtoll(name, &end, 10);
    return end != name && !*end && !errno;
}

struct version_folder {
    int64_t version;
    const char *name;
};

static int highest_first(const void *a, const void *b)
{
    return ORDER(((const struct version_folder *)b)->version,
                 ((const struct version_folder *)a)->version);
}

static bool search_directory(struct search *search, const char *directory, bool may_have_versions,
                             struct hints *hints);

static bool try_versions(struct search *search, const struct listing *listing, struct hints *hints)
{
    struct version_folder *folders =
        ARENA_NEW(search->arena, struct version_folder, listing->count, search->error);
    size_t count = 0;
    if (!folders)
        return false;
    for (size_t i = 0; i < listing->count; i++) {
        folders[count].name = listing->names[i].name.data;
        count += parse_serving_version(folders[count].name, &folders[count].version) &&
                 listing_is_directory(listing, &listing->names[i]);
    }
    sort_items(folders, count, sizeof *folders, highest_first);
    for (size_t i = 0; i < count; i++) {
        const char *path =
            path_join(listing->directory, folders[i].name, search->arena, search->error);
        if (!path || !search_directory(search, path, false, hints))
            return false;
        if (!found(search))
            continue;
        buffer_add_text(&search->notice, search->notice.size ? ". " : "");
        buffer_printf(&search->notice, "chose %s, the highest version%s", path,
                      i ? " that holds a model" : "");
        break;
    }
    return true;
}

static bool search_directory(struct search *search, const char *directory, bool may_have_versions,
                             struct hints *hints)
{
    struct listing listing;
    if (!listing_read(&listing, directory, search->arena, search->error))
        return false;
    const char *graph_name = saved_model_file_in(&listing);
    if (graph_name)
        return location_of_saved_model(search->location, directory, graph_name, search->arena,
                                       search->error);
    return try_checkpoints(search, &listing) &&
           (found(search) || !may_have_versions || try_versions(search, &listing, hints)) &&
           (found(search) || try_only_file(search, &listing, hints)) &&
           (found(search) || try_variables_alone(search, &listing));
}

static bool locate_directory(struct search *search, const char *directory)
{
    struct hints hints = {0};
    if (!search_directory(search, directory, true, &hints))
        return false;
    return found(search) ||
           refuse_directory(directory, &hints, buffer_text(&search->notice), search->error);
}

/* By its name, a file may be part of a checkpoint or SavedModel even if it is itself damaged. */
static bool try_as_part(struct search *search, const char *path, enum content_kind kind)
{
    struct span stem = span_of(path);
    if (is_saved_model_file_name(path_name(path)))
        return take_saved_model(search, path);
    if (strcmp(path_name(path), "tfhub_module.pb") == 0) {
        const char *directory = path_directory(path, search->arena, search->error);
        return directory && locate_directory(search, directory);
    }
    if (strip_data_shard_suffix(&stem))
        return try_prefix(search, stem) &&
               (found(search) || refuse_lone_shard(path, search->error));
    bool is_index = span_ends_with(stem, INDEX_SUFFIX) &&
                    (kind == CONTENT_OTHER || kind == CONTENT_BUNDLE_INDEX);
    bool is_meta =
        span_ends_with(stem, META_SUFFIX) && (kind == CONTENT_OTHER || kind == CONTENT_META_GRAPH);
    if (!is_index && !is_meta)
        return true;
    span_strip_suffix(&stem, is_index ? INDEX_SUFFIX : META_SUFFIX);
    return try_prefix(search, stem);
}

/* A table under a name that TensorFlow would not have given it. */
static bool take_table(struct search *search, const char *path, enum content_kind kind)
{
    struct span prefix = span_of(path);
    struct checkpoint_files files = {.table = path, .is_v1 = kind == CONTENT_V1_CHECKPOINT};
    const char *extension = strrchr(path_name(path), '.');
    files.shard_count = strip_shard_suffix(&prefix);
    files.is_v1 |= files.shard_count != 0;
    if (!files.is_v1 && extension)
        prefix.size = (size_t)(extension - path);
    return (files.prefix = arena_copy(search->arena, prefix, search->error)) &&
           take_checkpoint(search, &files);
}

static bool locate_file(struct search *search, const char *path)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error *error = search->error;
    const struct source *source = source_open(path, &scratch, error);
    struct content content;
    struct listing listing;
    if (!source || !sniff(source, &content, error) || !try_as_part(search, path, content.kind))
        return false;
    if (found(search))
        return true;
    if (is_graph(content.kind))
        return take_graph_file(search, path, content.kind);
    if (content.kind == CONTENT_BUNDLE_INDEX || content.kind == CONTENT_V1_CHECKPOINT)
        return take_table(search, path, content.kind);

    const char *directory = path_directory(path, search->arena, error);
    if (!directory || !listing_read(&listing, directory, &scratch, error))
        return false;
    if (content.kind == CONTENT_STATE_FILE || strcmp(path_name(path), STATE_FILE_NAME) == 0)
        return try_state_file(search, &listing, path) &&
               (found(search) || refuse_directory(directory, &(struct hints){0},
                                                  buffer_text(&search->notice), error));
    struct span stem = span_of(path);
    if (listing_find(&listing, span_of(path_name(path)), INDEX_SUFFIX) || strip_shard_suffix(&stem))
        return try_prefix(search, span_of(path));
    if (!content.foreign.message && saved_model_file_in(&listing))
        return fail(error, ERROR_UNSUPPORTED,
                    "%s is not a model, but lies in a SavedModel; open %s instead", path,
                    directory);
    return refuse_content(source, &content, "a TensorFlow model", error);
}

static bool locate_anything(struct search *search, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? locate_directory(search, path) : locate_file(search, path);
    if (errno != ENOENT)
        return fail_errno(search->error, "open", path);
    if (lstat(path, &status) == 0)
        return locate_file(search, path);
    if (!try_prefix(search, span_of(path)))
        return false;
    return found(search) || refuse_missing(path, search->error);
}

bool locate(const char *path, struct location *location, struct arena *arena, struct error *error)
{
    AUTO(search_free) struct search search = {location, arena, error};
    *location = (struct location){0};
    if (!(path = arena_copy(arena, span_of(path), error)) || !locate_anything(&search, path))
        return false;
    if (!found(&search))
        return refuse_missing(path, error);
    location->is_fallback = search.is_fallback;
    return !search.notice.size ||
           (location->notice = arena_copy(arena, buffer_span(&search.notice), error));
}

bool locate_in_directory(const char *directory, struct location *location, struct arena *arena,
                         struct error *error)
{
    AUTO(search_free) struct search search = {location, arena, error};
    *location = (struct location){0};
    return search_directory(&search, directory, true, &(struct hints){0});
}
