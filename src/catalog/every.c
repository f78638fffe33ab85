#include "catalog/every.h"

#include "base/limits.h"
#include "base/path.h"
#include "catalog/discover.h"
#include "catalog/locate.h"
#include "catalog/lost_folders.h"
#include "catalog/refuse.h"
#include "catalog/ruins.h"
#include "formats/foreign.h"
#include "formats/registry.h"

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

static bool add_lost_folders(struct every_model *all, const char *top, struct error *error)
{
    AUTO(buffer_free) struct buffer lost = {0};
    if (!list_lost_folders(&lost, &all->discovery, top, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&lost, struct lost_folder); i++) {
        const struct lost_folder *folder = &BUFFER_ITEMS(&lost, struct lost_folder)[i];
        (void)fail_with(error, folder->fault);
        if (!add_lost(all, top, folder->path, error))
            return false;
    }
    return true;
}

static bool note_archives(struct every_model *all, struct error *error)
{
    AUTO(buffer_free) struct buffer names = {0};
    struct discovery *discovery = &all->discovery;
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    size_t count = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->examined, struct examined); i++)
        if (files[i].identity.is_archive &&
            !formats_is_companion(span_of(path_name(files[i].path.data))))
            list_for_message(&names, count++, files[i].path.data);
    if (!count)
        return true;
    all->notice = arena_printf(&discovery->arena, error,
                               "left out %s, since an archive is searched only when it is named",
                               buffer_text(&names));
    return all->notice;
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
    if (!add_ruined_files(all, path, error) || !add_lost_folders(all, path, error) ||
        !add_unread(all, path, error) || !buffer_ok(&all->items, error))
        return false;
    return all->items.size ? note_archives(all, error) : refuse_folder(path, discovery, "", error);
}
