#include "catalog/every.h"

#include "base/limits.h"
#include "base/path.h"
#include "catalog/discover.h"
#include "catalog/locate.h"
#include "catalog/refuse.h"
#include "catalog/ruins.h"
#include "formats/foreign.h"

void every_model_free(struct every_model *all)
{
    store_drop(all->discovery.store);
    discovery_free(&all->discovery);
    buffer_free(&all->items);
}

/* The error says what has become of it. */
static bool add_lost(struct every_model *all, const char *top, const char *path,
                     struct error *error)
{
    const char *below =
        span_starts_with(span_of(path), top) && strcmp(top, ".") != 0 ? path + strlen(top) : path;
    below += strspn(below, "/");
    struct listed_model lost = {.name = *below ? below : ".",
                                .location.path = path,
                                .fault = arena_fault(&all->discovery.arena, error)};
    BUFFER_PUSH(&all->items, lost);
    return lost.fault;
}

static bool add_ruined_files(struct every_model *all, const char *top, struct error *error)
{
    const struct discovery *discovery = &all->discovery;
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->examined, struct examined); i++) {
        bool is_lost;
        if (!is_lost_model(discovery, &files[i], &is_lost, error))
            return false;
        if (!is_lost)
            continue;
        refuse_foreign(files[i].path.data, files[i].identity.foreign, "a model", error);
        if (!add_lost(all, top, files[i].path.data, error))
            return false;
    }
    return true;
}

static bool add_if_ruined(struct every_model *all, const char *top, const char *folder,
                          struct error *error)
{
    struct claim claim;
    if (!formats_claim(all->discovery.store, folder, false, &claim, &all->discovery.arena, error))
        return error->code == ERROR_DAMAGED ? add_lost(all, top, folder, error)
                                            : error_is_permanent(error);
    if (claim_is_made(&claim) || !(claim.has_ruin || claim.lacks_weights))
        return true;
    struct span notice = span_of(claim.location.notice);
    span_strip_suffix(&notice, ". ");
    error_set(error, ERROR_DAMAGED, "%.*s", (int)notice.size, notice.data);
    return add_lost(all, top, folder, error);
}

static bool add_ruined_folders(struct every_model *all, const char *top, struct error *error)
{
    const struct buffer *claimants = &all->discovery.claimants;
    for (size_t i = 0; i < BUFFER_COUNT(claimants, const char *); i++)
        if (!add_if_ruined(all, top, BUFFER_ITEMS(claimants, const char *)[i], error))
            return false;
    return add_if_ruined(all, top, top, error);
}

/* What could not be read, or has been cut from an archive, may have been a model too. */
static bool add_unread(struct every_model *all, const char *top, struct error *error)
{
    struct discovery *discovery = &all->discovery;
    struct archive_faults faults;
    if (!store_archive_faults(discovery->store, top, &faults, &discovery->arena, error))
        return false;
    const struct fault *fault = faults.damage ? faults.damage : discovery->failure;
    if (!fault)
        return true;
    (void)fail_with(error, fault);
    return add_lost(all, top, top, error);
}

bool list_every_model(struct every_model *all, const char *path,
                      const struct model_options *options, struct error *error)
{
    struct discovery *discovery = &all->discovery;
    discovery->depth = LIMIT_FOLDER_DEPTH;
    discovery->store = store_for_models(path, options, error);
    if (!discovery->store)
        return false;
    if (!store_enter(discovery->store, path, error)) {
        error_prefix(error, "-o all needs a directory or an archive: ");
        return false;
    }
    if (!discover(discovery, path, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->found, struct discovered); i++) {
        const struct discovered *found = &BUFFER_ITEMS(&discovery->found, struct discovered)[i];
        struct listed_model model = {.name = found->name.data, .location = found->location};
        BUFFER_PUSH(&all->items, model);
    }
    if (!add_ruined_files(all, path, error) || !add_ruined_folders(all, path, error) ||
        !add_unread(all, path, error) || !buffer_ok(&all->items, error))
        return false;
    return all->items.size || refuse_folder(path, discovery, "", error);
}
