#include "catalog/locate.h"

#include "base/limits.h"
#include "base/path.h"
#include "catalog/discover.h"
#include "catalog/refuse.h"
#include "catalog/ruins.h"
#include "formats/by_name.h"
#include "formats/registry.h"

#define CANDIDATES_WANTED 100

/* What a folder could be taken to mean. Starts zeroed. */
struct candidates {
    struct buffer names;
    size_t count;
    const char *first;
    const struct location *model; /* the first, unless they are accessories and archives */
    struct span folder;           /* the deepest that holds them all */
};

static void candidates_free(struct candidates *candidates)
{
    buffer_free(&candidates->names);
}

static void add_candidate(struct candidates *candidates, const char *path)
{
    list_for_message(&candidates->names, candidates->count, path);
    if (!candidates->count++) {
        candidates->first = path;
        candidates->folder = span_parent(span_of(path));
    }
    struct span *folder = &candidates->folder;
    while (folder->size &&
           (strncmp(path, folder->data, folder->size) != 0 || path[folder->size] != '/'))
        *folder = span_parent(*folder);
}

/* A link to a model beside it, such as "latest", makes no second model. */
static bool is_same_model(const struct location *a, const struct location *b, bool *is_same,
                          struct error *error)
{
    struct model_version first;
    struct model_version second;
    if (!location_version(a, &first, error) || !location_version(b, &second, error))
        return false;
    *is_same = a->format == b->format && first.all == second.all;
    return true;
}

static bool is_companion(const char *path)
{
    return formats_is_companion(span_of(path_name(path)));
}

/* Accessories and archives count only where there is no model. */
static bool gather(const struct discovery *discovery, struct candidates *candidates,
                   struct error *error)
{
    const struct discovered *found = BUFFER_ITEMS(&discovery->found, struct discovered);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->found, struct discovered); i++) {
        const struct location *location = &found[i].location;
        bool is_repeat = false;
        if (is_companion(location->path))
            continue;
        if (candidates->count == 1 &&
            !is_same_model(candidates->model, location, &is_repeat, error))
            return false;
        if (!candidates->model)
            candidates->model = location;
        if (!is_repeat)
            add_candidate(candidates, location->path);
    }
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    for (size_t i = 0;
         !candidates->model && i < BUFFER_COUNT(&discovery->examined, struct examined); i++) {
        const struct identity *identity = &files[i].identity;
        bool is_alone = identity->is_accessory && !discovery->found.size;
        if ((identity->is_archive || is_alone) && !is_companion(files[i].path.data))
            add_candidate(candidates, files[i].path.data);
    }
    return true;
}

struct search {
    struct store *store;
    const char *directory;
    const char *history; /* see refuse.h */
    bool is_thorough;
    size_t enough;
};

static bool locate_below(struct search search, struct location *location, struct arena *arena,
                         struct error *error);

/* A run or a base directory that is wrapped in folders, as in most archives, chooses for itself. */
static bool choose_among(struct search search, const struct discovery *discovery,
                         struct candidates *candidates, struct location *location,
                         struct arena *arena, struct error *error)
{
    const char *folder = arena_copy(arena, candidates->folder, error);
    if (!folder)
        return false;
    struct span top = span_of(strcmp(search.directory, ".") == 0 ? "" : search.directory);
    bool is_wrapped = candidates->model && candidates->folder.size > top.size;
    if (is_wrapped && BUFFER_COUNT(&discovery->found, struct discovered) >= search.enough) {
        search.enough = SIZE_MAX; /* it stopped early, perhaps before another such folder */
        return locate_below(search, location, arena, error);
    }
    *location = (struct location){search.store};
    if (is_wrapped && !by_name_locate(search.store, folder, location, arena, error))
        return false;
    return location->format ||
           fail(error, ERROR_AMBIGUOUS, "%s%s is no model itself, but holds %s; name one of them%s",
                search.history, search.directory, buffer_text(&candidates->names),
                candidates->model ? ", or use -o all" : "");
}

static bool locate_below(struct search search, struct location *location, struct arena *arena,
                         struct error *error)
{
    AUTO(discovery_free)
    struct discovery discovery = {.store = search.store,
                                  .depth = LIMIT_FOLDER_DEPTH,
                                  .is_thorough = search.is_thorough,
                                  .enough = search.enough};
    AUTO(candidates_free) struct candidates candidates = {0};
    if (!discover(&discovery, search.directory, error) || !gather(&discovery, &candidates, error))
        return false;
    if (candidates.count > 1)
        return choose_among(search, &discovery, &candidates, location, arena, error);
    if (!candidates.count && search.is_thorough)
        return refuse_folder(search.directory, &discovery, search.history, error);
    if (!candidates.count) {
        search.is_thorough = true;
        return locate_below(search, location, arena, error);
    }
    bool is_located = candidates.model
                          ? location_copy(location, candidates.model, arena, error)
                          : locate(search.store, candidates.first, location, arena, error);
    return is_located && rule_out_ruins(&discovery, location, arena, error);
}

static bool locate_in_folder(struct store *store, const char *directory, struct location *location,
                             struct arena *arena, struct error *error)
{
    if (!by_name_locate(store, directory, location, arena, error))
        return false;
    if (location->format)
        return true;
    const char *history = location->notice ? location->notice : "";
    bool is_fallback = location->is_fallback;
    struct search search = {
        .store = store, .directory = directory, .history = history, .enough = CANDIDATES_WANTED};
    if (!locate_below(search, location, arena, error))
        return false;
    /* What the folder's own files lead to is not there, so this may not be what was meant. */
    if (*history) {
        location->is_fallback = is_fallback;
        location->notice =
            arena_printf(arena, error, "%schose %s, the only model", history, location->path);
    }
    return !*history || location->notice;
}

static bool locate_file(struct store *store, const char *path, struct location *location,
                        struct arena *arena, struct error *error)
{
    struct identity identity;
    if (!identify(store, path, &identity, arena, error))
        return false;
    *location = identity.location;
    if (location->format && location->format != by_name_format)
        return true;
    if (identity.is_archive)
        return store_enter(store, path, error) &&
               locate_in_folder(store, path, location, arena, error);
    return by_name_locate(store, path, location, arena, error) &&
           (location->format || refuse_file(store, path, identity.foreign, error));
}

static bool locate_anything(struct store *store, const char *path, struct location *location,
                            struct arena *arena, struct error *error)
{
    struct stat status;
    bool exists = store_stat(store, path, &status, error);
    if (exists && S_ISDIR(status.st_mode))
        return locate_in_folder(store, path, location, arena, error);
    if (exists || store_has(store, path))
        return locate_file(store, path, location, arena, error);
    return error->code == ERROR_NOT_FOUND && by_name_locate(store, path, location, arena, error) &&
           (location->format || refuse_missing(store, path, error));
}

/* What a cut archive lacks is no mistake in the path. */
static bool blame_archive(struct store *store, const char *path, struct arena *arena,
                          struct error *error)
{
    struct archive_faults faults;
    struct error ignored;
    if (!error_is_permanent(error) || error->code == ERROR_LIMIT ||
        !store_archive_faults(store, path, &faults, arena, &ignored))
        return false;
    if (faults.damage && error->code != ERROR_AMBIGUOUS)
        return fail_with(error, faults.damage);
    const struct fault *fault = faults.damage ? faults.damage : faults.stray_name;
    if (fault)
        error_prefix(error, "%s. ", fault->message);
    return false;
}

bool locate(struct store *store, const char *path, struct location *location, struct arena *arena,
            struct error *error)
{
    *location = (struct location){store};
    return (path = arena_copy(arena, span_of(path), error)) &&
           (locate_anything(store, path, location, arena, error) ||
            blame_archive(store, path, arena, error));
}

struct model *model_open_path(const char *path, const struct model_options *options,
                              struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(store_release) struct store *store = store_new(path, options->is_shared, error);
    struct location location;
    return store && locate(store, path, &location, &scratch, error)
               ? model_open(&location, options, error)
               : NULL;
}
