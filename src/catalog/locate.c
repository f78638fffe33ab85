#include "catalog/locate.h"

#include "base/limits.h"
#include "catalog/candidates.h"
#include "catalog/discover.h"
#include "catalog/refuse.h"
#include "catalog/ruins.h"

#define CANDIDATES_WANTED 100

/* For a folder that no format has claimed. */
struct search {
    struct store *store;
    const char *directory;
    struct claim unmet; /* what the formats have said of it */
    bool is_thorough;
    size_t enough;
};

static const char *history_of(const struct candidates *candidates)
{
    const char *notice = candidates->unmet.location.notice;
    return notice ? notice : "";
}

/* Whether all the models lie in one folder below the top, as in most archives. */
static bool are_wrapped(const struct candidates *found, const char *top)
{
    size_t top_size = strcmp(top, ".") == 0 ? 0 : strlen(top);
    return found->model.format && found->folder.size > top_size;
}

static int path_order(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* A folder is claimed below the top as it would be at the top. To spare reads, only those are asked
 * that may change the outcome: the claimants, and the one that holds all that was `found`. */
static bool claim_below(struct candidates *chosen, struct discovery *discovery,
                        const struct candidates *found, const char *top, struct error *error)
{
    struct buffer *claimants = &discovery->claimants;
    if (are_wrapped(found, top)) {
        const char *wrapper = arena_copy(&discovery->arena, found->folder, error);
        BUFFER_PUSH(claimants, wrapper);
        if (!wrapper || !buffer_ok(claimants, error))
            return false;
    }
    /* This order puts a folder before those within it. */
    const char **folders = BUFFER_ITEMS(claimants, const char *);
    size_t count = BUFFER_COUNT(claimants, const char *);
    sort_items(folders, count, sizeof *folders, path_order);
    count = drop_repeats(folders, count, sizeof *folders, path_order);
    for (size_t i = 0; i < count && chosen->count <= 1; i++)
        if (!candidates_claim(chosen, discovery->store, folders[i], &discovery->arena, error))
            return false;
    return true;
}

static bool take_only(const struct candidates *only, const struct discovery *discovery,
                      struct location *location, struct arena *arena, struct error *error)
{
    bool is_located = only->model.format
                          ? location_copy(location, &only->model, arena, error)
                          : locate(discovery->store, only->first, location, arena, error);
    if (!is_located || !rule_out_ruins(discovery, only, location, arena, error))
        return false;
    if (!*history_of(only))
        return true;
    /* What a folder's own files lead to is not there, so this may not be what was meant. */
    location->is_fallback |= only->unmet.location.is_fallback;
    location->notice =
        arena_printf(arena, error, "%schose %s, the only model", history_of(only), location->path);
    return location->notice;
}

static bool locate_below(struct search search, struct location *location, struct arena *arena,
                         struct error *error)
{
    AUTO(discovery_free)
    struct discovery discovery = {.store = search.store,
                                  .depth = LIMIT_FOLDER_DEPTH,
                                  .is_thorough = search.is_thorough,
                                  .enough = search.enough};
    AUTO(candidates_free) struct candidates found = {.unmet = search.unmet};
    if (!discover(&discovery, search.directory, error) ||
        !candidates_gather(&found, &discovery, error))
        return false;

    /* A search that stopped early counts only if it has met rivals in different folders. */
    bool is_wrapped = are_wrapped(&found, search.directory);
    if (discovery.is_partial && (found.count <= 1 || is_wrapped)) {
        search.enough = SIZE_MAX;
        return locate_below(search, location, arena, error);
    }

    AUTO(candidates_free) struct candidates claimed = {.unmet = search.unmet};
    struct candidates *chosen = &found;
    bool claims_matter = discovery.claimants.size || (found.count > 1 && is_wrapped);
    if (claims_matter && !discovery.is_partial) {
        chosen = &claimed;
        if (!claim_below(chosen, &discovery, &found, search.directory, error) ||
            !candidates_gather(chosen, &discovery, error))
            return false;
    }
    if (chosen->count == 1)
        return take_only(chosen, &discovery, location, arena, error);
    if (chosen->count > 1) {
        struct candidates *listed = found.count > chosen->count ? &found : chosen;
        return fail(error, ERROR_AMBIGUOUS,
                    "%s%s is no model itself, but holds %s; name one of them%s", history_of(chosen),
                    search.directory, buffer_text(&listed->names),
                    chosen->model.format || chosen->claimed.size ? ", or use -o all" : "");
    }
    if (search.is_thorough && search.unmet.lacks_weights)
        return fail(error, ERROR_NOT_FOUND, "%sSee smfs-hub(7) for what a folder needs",
                    history_of(chosen));
    if (search.is_thorough)
        return refuse_folder(search.directory, &discovery, history_of(chosen), error);
    search.is_thorough = true;
    return locate_below(search, location, arena, error);
}

/* For a folder that leaves the choice to something in it. */
static bool follow(struct store *store, const struct claim *claim, struct location *location,
                   struct arena *arena, struct error *error)
{
    const char *reason = claim->location.notice;
    if (!locate(store, claim->stand_in, location, arena, error)) {
        if (reason)
            error_prefix(error, "%s, but ", reason);
        return false;
    }
    if (!reason)
        return true;
    location->notice =
        location->notice ? arena_printf(arena, error, "%s; %s", reason, location->notice) : reason;
    return location->notice;
}

static bool locate_in_folder(struct store *store, const char *directory, struct location *location,
                             struct arena *arena, struct error *error)
{
    struct claim claim;
    if (!formats_claim(store, directory, false, &claim, arena, error))
        return false;
    if (claim.stand_in)
        return follow(store, &claim, location, arena, error);
    if (claim.location.format) {
        *location = claim.location;
        return true;
    }
    struct search search = {
        .store = store, .directory = directory, .unmet = claim, .enough = CANDIDATES_WANTED};
    return locate_below(search, location, arena, error);
}

static bool locate_file(struct store *store, const char *path, struct location *location,
                        struct arena *arena, struct error *error)
{
    struct identity identity;
    if (!identify(store, path, &identity, arena, error))
        return false;
    if (identity.is_archive)
        return store_enter(store, path, error) &&
               locate_in_folder(store, path, location, arena, error);
    *location = identity.location;
    if (!formats_resolve(path, location, arena, error))
        return false;
    return location->format || refuse_file(store, path, identity.foreign, error);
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
    if (error->code != ERROR_NOT_FOUND || !formats_resolve(path, location, arena, error))
        return false;
    return location->format || refuse_missing(store, path, error);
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
    *location = (struct location){.store = store};
    path = arena_copy(arena, span_of(path), error);
    if (!path)
        return false;
    return locate_anything(store, path, location, arena, error) ||
           blame_archive(store, path, arena, error);
}

struct store *store_for_models(const char *path, const struct model_options *options,
                               struct error *error)
{
    struct store *store = store_new(path, options->is_shared, error);
    if (store)
        store_want_variant(store, options->variant);
    return store;
}

struct model *model_open_path(const char *path, const struct model_options *options,
                              struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(store_release) struct store *store = store_for_models(path, options, error);
    struct location location;
    return store && locate(store, path, &location, &scratch, error)
               ? model_open(&location, options, error)
               : NULL;
}
