#include "catalog/locate.h"

#include "base/limits.h"
#include "catalog/discover.h"
#include "catalog/refuse.h"
#include "formats/by_name.h"
#include "formats/foreign.h"

#define CANDIDATES_WANTED 100

/* What a folder could be taken to mean. Starts zeroed. */
struct candidates {
    struct buffer names;
    size_t count;
    const char *first;
};

static void candidates_free(struct candidates *candidates)
{
    buffer_free(&candidates->names);
}

static void add_candidate(struct candidates *candidates, const char *path)
{
    list_for_message(&candidates->names, candidates->count, path);
    if (!candidates->count++)
        candidates->first = path;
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

/* Accessories and archives count only where there is no model. */
static bool gather(const struct discovery *discovery, struct candidates *candidates,
                   struct error *error)
{
    const struct discovered *found = BUFFER_ITEMS(&discovery->found, struct discovered);
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->found, struct discovered); i++) {
        bool is_repeat = false;
        if (i && candidates->count == 1 &&
            !is_same_model(&found[0].location, &found[i].location, &is_repeat, error))
            return false;
        if (!is_repeat)
            add_candidate(candidates, found[i].location.path);
    }
    for (size_t i = 0;
         !discovery->found.size && i < BUFFER_COUNT(&discovery->examined, struct examined); i++)
        if (files[i].identity.is_archive || files[i].identity.is_accessory)
            add_candidate(candidates, files[i].path.data);
    return true;
}

/* What could not be read may be the model that was meant. */
static bool mention_unread(const struct discovery *discovery, struct location *location,
                           struct arena *arena, struct error *error)
{
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    const struct examined *pointer = NULL;
    for (size_t i = 0; !pointer && i < BUFFER_COUNT(&discovery->examined, struct examined); i++)
        if (files[i].identity.foreign.code == ERROR_LFS_POINTER)
            pointer = &files[i];
    if (discovery->failure)
        (void)fail_with(error, discovery->failure);
    else if (pointer)
        refuse_foreign(pointer->path.data, pointer->identity.foreign, "a model", error);
    else
        return true;
    return (location->notice =
                arena_printf(arena, error, "chose %s, the only model that was read: %s",
                             location->path, error->message));
}

static bool locate_below(struct store *store, const char *directory, const char *history,
                         bool is_thorough, struct location *location, struct arena *arena,
                         struct error *error)
{
    AUTO(discovery_free)
    struct discovery discovery = {store, LIMIT_FOLDER_DEPTH, .is_thorough = is_thorough,
                                  .enough = CANDIDATES_WANTED};
    AUTO(candidates_free) struct candidates candidates = {0};
    if (!discover(&discovery, directory, error) || !gather(&discovery, &candidates, error))
        return false;
    if (candidates.count > 1)
        return fail(error, ERROR_AMBIGUOUS,
                    "%s%s is no model itself, but holds %s; name one of them%s", history, directory,
                    buffer_text(&candidates.names), discovery.found.size ? ", or use -o all" : "");
    if (!candidates.count)
        return is_thorough ? refuse_folder(directory, &discovery, history, error)
                           : locate_below(store, directory, history, true, location, arena, error);
    if (!discovery.found.size)
        return locate(store, candidates.first, location, arena, error);
    return location_copy(location, &BUFFER_ITEMS(&discovery.found, struct discovered)->location,
                         arena, error) &&
           mention_unread(&discovery, location, arena, error);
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
    if (!locate_below(store, directory, history, false, location, arena, error))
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
