#include "analysis/history/find_run.h"

#include "analysis/history/member.h"
#include "analysis/history/run_folder.h"
#include "analysis/history/series.h"
#include "base/limits.h"
#include "catalog/discover.h"
#include "catalog/locate.h"

static void drop_store(void *store)
{
    store_drop(store);
}

static struct store *store_for(struct run *run, const char *path, struct error *error)
{
    struct store *store = store_for_models(path, run->options, error);
    return store && arena_defer(&run->arena, drop_store, store, error) ? store : NULL;
}

static bool take_listed(struct run *run, const char *const *paths, size_t count,
                        struct error *error)
{
    struct series listed = {ARENA_NEW(&run->arena, struct candidate, count, error)};
    bool is_one_series = true;
    if (!listed.first)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct candidate *next = &listed.first[listed.count];
        struct store *store = store_for(run, paths[i], error);
        if (!store || !locate_member(store, paths[i], &next->member, &run->arena, error) ||
            !series_of(next->member.name, &next->series, &run->arena, error))
            return false;
        is_one_series &= span_equal(next->series, listed.first->series);
        /* A pattern gives a checkpoint's index and each of its shards. */
        listed.count += !i || strcmp(paths[i], paths[i - 1]) == 0 ||
                        strcmp(next->member.location.path, next[-1].member.location.path) != 0;
    }
    if (listed.count == 1 && listed.first->member.failure)
        return fail(error, ERROR_DAMAGED, "%s", listed.first->member.failure);
    if (is_one_series)
        sort_items(listed.first, listed.count, sizeof *listed.first, by_step);
    return require_no_ranks(listed, error) && take_members(run, listed, error);
}

bool run_find(struct run *run, const char *const *paths, size_t count, struct error *error)
{
    if (count > 1)
        return take_listed(run, paths, count, error);
    AUTO(discovery_free)
    struct discovery discovery = {store_for(run, paths[0], error), LIMIT_FOLDER_DEPTH,
                                  .notes_parts = true};
    struct identity identity = {0};
    if (!discovery.store)
        return false;
    bool is_folder =
        store_is_directory(discovery.store, paths[0]) ||
        (identify(discovery.store, paths[0], &identity, &run->arena, error) && identity.is_archive);
    if (!is_folder)
        return take_listed(run, paths, count, error);
    if (!store_enter(discovery.store, paths[0], error) || !discover(&discovery, paths[0], error) ||
        !take_discovered(run, &discovery, paths[0], error))
        return false;
    return run->count || take_listed(run, paths, count, error);
}
