#include "formats/tensorflow/locate.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "base/path.h"
#include "formats/folder_rules.h"
#include "formats/foreign.h"
#include "formats/registry.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/checkpoint/steps.h"
#include "formats/tensorflow/sniff.h"

#define HUB_MODULE_NAME "tfhub_module.pb"

/* Each step below leaves location->path NULL if it finds nothing, and fails only to give up. */
struct search {
    struct store *store;
    struct tf_location *location;
    struct arena *arena;
    struct error *error;
    struct buffer notice;
    bool is_fallback;
    bool has_ruined_graph; /* so that no other graph or version stands for the folder */
    bool skips_graphs;     /* finding one means reading every file */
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
    return !files->prefix || location_of_checkpoint(search->store, search->location, files,
                                                    search->arena, search->error);
}

static bool try_prefix(struct search *search, struct span prefix)
{
    struct checkpoint_files files;
    const char *path = arena_copy(search->arena, prefix, search->error);
    return path && checkpoint_at(search->store, path, &files, search->arena, search->error) &&
           take_checkpoint(search, &files);
}

static bool take_saved_model(struct search *search, const char *graph)
{
    const char *directory = path_directory(graph, search->arena, search->error);
    return directory && location_of_saved_model(search->store, search->location, directory,
                                                path_name(graph), search->arena, search->error);
}

static bool take_graph_file(struct search *search, const char *path, enum content_kind kind)
{
    if (kind == CONTENT_SAVED_MODEL || kind == CONTENT_CHUNKED_SAVED_MODEL)
        return take_saved_model(search, path);
    *search->location = (struct tf_location){
        .kind = kind == CONTENT_GRAPH ? TF_GRAPH : TF_META_GRAPH, .path = path, .graph = path};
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
    if (!follow_state_file(search->store, state, &files, &named, search->arena, search->error)) {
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
    if (!try_prefix(search, span_of(named)))
        return error_is_permanent(search->error) && search->error->code != ERROR_PRIVATE;
    if (found(search))
        buffer_printf(&search->notice, "chose the original, %s", named);
    return true;
}

/* Some trainers give the state file's name to a model of another format. */
static bool is_of_other_format(struct store *store, const char *path)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    struct location location;
    struct bid bid;
    const struct source *source = store_open(store, path, &scratch, &ignored);
    if (!source || !formats_probe(store, source, &location, &bid, &scratch, &ignored))
        return false;
    return bid.certainty > CERTAINTY_LIKELY && strcmp(location.format->name, "tensorflow") != 0;
}

static bool try_checkpoints(struct search *search, const struct listing *listing)
{
    const struct listed_name *entry = listing_find(listing, SPAN(STATE_FILE_NAME), "");
    if (!entry || listing_is_directory(listing, entry))
        return try_highest_step(search, listing);
    const char *state =
        path_join(listing->directory, STATE_FILE_NAME, search->arena, search->error);
    size_t notice_size = search->notice.size;
    bool was_fallback = search->is_fallback;
    if (!state || !try_state_file(search, listing, state))
        return false;
    if (!found(search) && is_of_other_format(search->store, state)) {
        search->notice.size = notice_size;
        search->is_fallback = was_fallback;
    }
    return true;
}

/* A file that cannot be read is passed over, like one of another kind. */
static bool sniff_path(struct store *store, const char *path, struct content *content,
                       struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct source *source = store_open(store, path, &scratch, error);
    *content = (struct content){0};
    return (source && sniff(source, content, error)) || error_is_permanent(error);
}

static bool locate_file(struct search *search, const char *path);

bool tf_owns_file(const struct listing *listing, struct span name)
{
    static const char *const companions[] = {STATE_FILE_NAME, "fingerprint.pb", "keras_metadata.pb",
                                             HUB_MODULE_NAME, NULL};
    return span_among(name, companions) || is_saved_model_file_name(name.data) ||
           span_ends_with(name, INDEX_SUFFIX) || span_ends_with(name, META_SUFFIX) ||
           listing_find(listing, name, META_SUFFIX) || span_contains(name, ".tempstate") ||
           strip_shard_suffix(&name);
}

/* A save of another format may have thousands of files, and opening one should read none. */
static bool may_be_ours(const struct listing *listing, const struct listed_name *entry)
{
    if (formats_own_file(listing, entry->name) && !tf_owns_file(listing, entry->name))
        return false;
    return entry->name.data[0] != '.' && listing_is_file(listing, entry);
}

static bool try_only_file(struct search *search, const struct listing *listing)
{
    AUTO(buffer_free) struct buffer names = {0};
    const char *only = NULL;
    size_t count = 0;
    for (size_t i = 0; !search->skips_graphs && i < MIN(listing->count, LIMIT_FILES_SEARCHED);
         i++) {
        const char *name = listing->names[i].name.data;
        /* A module's file stands for its folder, whatever it holds, and would lead back here. */
        if (!may_be_ours(listing, &listing->names[i]) || strcmp(name, HUB_MODULE_NAME) == 0)
            continue;
        const char *path = path_join(listing->directory, name, search->arena, search->error);
        struct content content;
        if (!path || !keep_going(search->error) ||
            !sniff_path(search->store, path, &content, search->error))
            return false;
        if (span_ends_with(span_of(name), ".pb") && is_void(content.foreign))
            search->has_ruined_graph = true;
        if (is_graph(content.kind) || content.kind == CONTENT_V1_CHECKPOINT) {
            list_for_message(&names, count++, name);
            only = path;
        }
    }
    if (count > 1)
        return fail(search->error, ERROR_AMBIGUOUS, "%s holds %zu models: %s; name one of them",
                    listing->directory, count, buffer_text(&names));
    return !only || search->has_ruined_graph || locate_file(search, only);
}

/* A SavedModel that has lost its graph still has its variables. */
static bool try_variables_alone(struct search *search, const struct listing *listing)
{
    struct tf_location location;
    if (!listing_has(listing, "variables"))
        return true;
    if (!location_of_saved_model(search->store, &location, listing->directory, "saved_model.pb",
                                 search->arena, search->error))
        return false;
    if (location.checkpoint.prefix)
        *search->location = location;
    return true;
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

static bool search_directory(struct search *search, const char *directory, bool may_have_versions);

static bool try_versions(struct search *search, const struct listing *listing)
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
    for (size_t i = 0; i < count && !search->has_ruined_graph; i++) {
        const char *path =
            path_join(listing->directory, folders[i].name, search->arena, search->error);
        if (!path || !search_directory(search, path, false))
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

static bool search_listing(struct search *search, const struct listing *listing,
                           bool may_have_versions)
{
    const char *graph_name = saved_model_file_in(listing);
    if (graph_name)
        return location_of_saved_model(search->store, search->location, listing->directory,
                                       graph_name, search->arena, search->error);
    if (!try_checkpoints(search, listing))
        return false;
    if (!found(search) && may_have_versions && !try_versions(search, listing))
        return false;
    if (!found(search) && !try_only_file(search, listing))
        return false;
    return found(search) || try_variables_alone(search, listing);
}

static bool search_directory(struct search *search, const char *directory, bool may_have_versions)
{
    struct listing listing;
    return store_list(search->store, directory, &listing, search->arena, search->error) &&
           search_listing(search, &listing, may_have_versions);
}

static bool refuse_lone_shard(const char *path, struct error *error)
{
    struct span prefix = span_of(path);
    strip_data_shard_suffix(&prefix);
    return fail(error, ERROR_NOT_FOUND,
                "%.*s" INDEX_SUFFIX " is missing, and %s cannot be read without it; copy it from "
                "where the shard came from",
                (int)prefix.size, prefix.data, path);
}

/* Fails if the listing has a data shard of that prefix, or of any if that is NULL. */
static bool refuse_any_shard(const struct listing *listing, const struct span *prefix,
                             struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < listing->count; i++) {
        struct span name = listing->names[i].name;
        if (strip_data_shard_suffix(&name) && (!prefix || span_equal(name, *prefix))) {
            const char *shard = path_join(listing->directory, name.data, arena, error);
            return shard && refuse_lone_shard(shard, error);
        }
    }
    return true;
}

/* By its name, a file may be part of a checkpoint or SavedModel even if it is itself damaged. */
static bool try_as_part(struct search *search, const char *path, enum content_kind kind)
{
    struct span stem = span_of(path);
    if (is_saved_model_file_name(path_name(path)))
        return take_saved_model(search, path);
    if (strcmp(path_name(path), HUB_MODULE_NAME) == 0) {
        const char *directory = path_directory(path, search->arena, search->error);
        return directory && search_directory(search, directory, true);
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
    const struct source *source = store_open(search->store, path, &scratch, error);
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
    if (!directory || !store_list(search->store, directory, &listing, &scratch, error))
        return false;
    if (content.kind == CONTENT_STATE_FILE || strcmp(path_name(path), STATE_FILE_NAME) == 0)
        return try_state_file(search, &listing, path) &&
               (found(search) ||
                fail(error, ERROR_NOT_FOUND, "%s%s holds no other checkpoint; copy one there",
                     buffer_text(&search->notice), directory));
    struct span stem = span_of(path);
    if (listing_find(&listing, span_of(path_name(path)), INDEX_SUFFIX) || strip_shard_suffix(&stem))
        return try_prefix(search, span_of(path));
    return content.foreign.message || !saved_model_file_in(&listing) ||
           fail(error, ERROR_UNSUPPORTED,
                "%s is not a model, but lies in a SavedModel; open %s instead", path, directory);
}

/* For a path that names no file. */
static bool locate_prefix(struct search *search, const char *path)
{
    struct span stem = span_of(path_name(path));
    struct listing listing;
    const char *directory = path_directory(path, search->arena, search->error);
    if (!directory || !try_prefix(search, span_of(path)))
        return false;
    if (found(search) ||
        !store_list(search->store, directory, &listing, search->arena, search->error))
        return found(search) || error_is_permanent(search->error);
    bool has_graph = listing_find(&listing, stem, META_SUFFIX);
    span_strip_suffix(&stem, INDEX_SUFFIX);
    return refuse_any_shard(&listing, &stem, search->arena, search->error) &&
           (!has_graph || fail(search->error, ERROR_NOT_FOUND,
                               "%s" INDEX_SUFFIX
                               " is missing; copy the checkpoint's files, or open %s" META_SUFFIX
                               " for the graph alone",
                               path, path));
}

static bool finish(struct search *search)
{
    search->location->is_fallback = search->is_fallback;
    if (!search->notice.size)
        return true;
    search->location->notice =
        arena_copy(search->arena, buffer_span(&search->notice), search->error);
    return search->location->notice;
}

bool tf_locate(struct store *store, const char *path, struct tf_location *location,
               struct arena *arena, struct error *error)
{
    AUTO(search_free)
    struct search search = {.store = store, .location = location, .arena = arena, .error = error};
    *location = (struct tf_location){0};
    bool is_done =
        store_has(store, path) ? locate_file(&search, path) : locate_prefix(&search, path);
    return is_done && finish(&search);
}

bool tf_locate_in(const struct listing *folder, bool only_saves, struct tf_location *location,
                  bool *has_lone_shard, struct arena *arena, struct error *error)
{
    AUTO(search_free)
    struct search search = {.store = folder->store,
                            .location = location,
                            .arena = arena,
                            .error = error,
                            .skips_graphs = only_saves};
    struct error lone;
    *location = (struct tf_location){0};
    if (!search_listing(&search, folder, true))
        return false;
    *has_lone_shard = !found(&search) && !refuse_any_shard(folder, NULL, arena, &lone);
    if (*has_lone_shard)
        buffer_printf(&search.notice, "%s. ", lone.message);
    return finish(&search);
}
