#include "analysis/history/run_folder.h"

#include "analysis/history/member.h"
#include "analysis/history/series.h"
#include "base/interrupt.h"
#include "base/path.h"
#include "catalog/lost_folders.h"
#include "formats/registry.h"

static bool describe(struct candidate *candidate, struct run *run, const struct discovered *found,
                     struct error *error)
{
    struct run_member *member = &candidate->member;
    return (member->name = arena_copy(&run->arena, found->name, error)) &&
           series_of(member->name, &candidate->series, &run->arena, error) &&
           location_copy(&member->location, &found->location, &run->arena, error);
}

static struct span name_below(const char *directory, struct span path)
{
    path = span_from(path, span_starts_with(path, directory) ? strlen(directory) : 0);
    return span_from(path, strspn(path.data, "/"));
}

/* Adds a file that is yet to be located, if `name` is like those of the series. */
static bool add_if_alike(struct run *run, struct series *chosen, const char *path, struct span name,
                         const char *directory, struct error *error)
{
    struct candidate *next = &chosen->first[chosen->count];
    name = name_below(directory, name);
    next->member = (struct run_member){arena_copy(&run->arena, name, error), .location.path = path};
    if (!next->member.name || !series_of(next->member.name, &next->series, &run->arena, error))
        return false;
    chosen->count += span_equal(next->series, chosen->first->series);
    return true;
}

/* A save that has only just begun, or that lacks its index or its shards, has not been found to be
 * a model; but it is named like the others. */
static bool add_unfinished(struct run *run, const struct discovery *discovery,
                           const char *directory, struct series *chosen, struct error *error)
{
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->examined, struct examined); i++)
        if (!files[i].identity.location.format &&
            !add_if_alike(run, chosen, files[i].path.data, files[i].path, directory, error))
            return false;
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->parts, const char *); i++) {
        const char *path = BUFFER_ITEMS(&discovery->parts, const char *)[i];
        const char *dot = strrchr(path_name(path), '.');
        if (dot && !add_if_alike(run, chosen, path, (struct span){path, (size_t)(dot - path)},
                                 directory, error))
            return false;
    }
    return true;
}

/* Whether `folder` is named like the folders of the series' steps. */
static bool is_named_as_step(struct run *run, struct series chosen, const char *folder,
                             bool *is_step, struct error *error)
{
    const struct candidate *model = chosen.first;
    struct span series;
    *is_step = false;
    if (!series_of(folder, &series, &run->arena, error))
        return false;
    if (!span_has_prefix(model->series, series) || !strpbrk(folder, DIGITS))
        return true;
    struct span rest = span_from(model->series, series.size);
    *is_step = rest.size ? rest.data[0] == '/' : model->member.location.directory != NULL;
    return true;
}

static bool has_member_in(struct series series, const char *folder)
{
    for (size_t i = 0; i < series.count; i++)
        if (path_is_within(series.first[i].member.location.path, folder))
            return true;
    return false;
}

/* They would otherwise leave a gap that nobody sees. */
static bool add_lost_steps(struct run *run, const struct buffer *lost, const char *directory,
                           struct series *chosen, struct error *error)
{
    for (size_t i = 0; i < BUFFER_COUNT(lost, struct lost_folder); i++) {
        const struct lost_folder *folder = &BUFFER_ITEMS(lost, struct lost_folder)[i];
        if (has_member_in(*chosen, folder->path))
            continue;
        const char *path = arena_copy(&run->arena, span_of(folder->path), error);
        const char *failure = arena_copy(&run->arena, span_of(folder->fault->message), error);
        if (!path || !failure)
            return false;
        const char *name = name_below(directory, span_of(path)).data;
        bool is_step;
        if (!is_named_as_step(run, *chosen, name, &is_step, error))
            return false;
        if (is_step)
            chosen->first[chosen->count++].member =
                (struct run_member){.name = name, .location.path = path, .failure = failure};
    }
    return true;
}

static bool has_step(struct series series, const char *stem)
{
    for (size_t i = 0; i < series.count; i++)
        if (is_same_step(stem, series.first[i].member.name))
            return true;
    return false;
}

/* A sound archive without a model holds something else, such as samples or the code. */
static bool add_archive(struct run *run, struct store *store, struct span archive,
                        const char *directory, struct series *chosen, struct error *error)
{
    const char *path = arena_copy(&run->arena, archive, error);
    struct run_member member;
    if (!path)
        return false;
    if (!locate_member(store, path, &member, &run->arena, error)) {
        if (error->code != ERROR_AMBIGUOUS)
            return false;
        member.failure = arena_copy(&run->arena, span_of(error->message), error);
        if (!member.failure)
            return false;
    }
    member.name = name_below(directory, span_of(path)).data;
    if (!member.failure || error->code != ERROR_NOT_FOUND)
        chosen->first[chosen->count++].member = member;
    return true;
}

/* Older steps are often packed to save room. One that is there twice counts once. */
static bool add_packed_steps(struct run *run, const struct discovery *discovery,
                             const char *directory, struct series *chosen, struct error *error)
{
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->examined, struct examined); i++) {
        if (!files[i].identity.is_archive)
            continue;
        struct span stem = files[i].path;
        for (const char *const *ending = WORDS(".gz", ".tgz", ".tar", ".zip"); *ending; ending++)
            span_strip_suffix(&stem, *ending);
        const char *unpacked = arena_copy(&run->arena, stem, error);
        if (!unpacked || !keep_going(error))
            return false;
        const char *name = name_below(directory, span_of(unpacked)).data;
        bool is_step;
        if (!is_named_as_step(run, *chosen, name, &is_step, error))
            return false;
        if (!is_step || store_has(discovery->store, unpacked) || has_step(*chosen, name))
            continue;
        if (!add_archive(run, discovery->store, files[i].path, directory, chosen, error))
            return false;
    }
    return true;
}

static int by_step_and_located_first(const void *a, const void *b)
{
    int order = by_step(a, b);
    return order ? order
                 : ORDER(!((const struct candidate *)a)->member.location.format,
                         !((const struct candidate *)b)->member.location.format);
}

/* Sorts the series, keeps one member of each name, and locates those that are not yet. */
static bool settle(struct run *run, struct store *store, struct series *series, struct error *error)
{
    size_t kept = 0;
    sort_items(series->first, series->count, sizeof *series->first, by_step_and_located_first);
    for (size_t i = 0; i < series->count; i++) {
        struct run_member member = series->first[i].member;
        const char *name = member.name;
        if (!member.location.format && !member.failure) {
            if (kept && strcmp(name, series->first[kept - 1].member.name) == 0)
                continue;
            const char *path = arena_copy(&run->arena, span_of(member.location.path), error);
            if (!path || !locate_member(store, path, &member, &run->arena, error))
                return false;
            member.name = name;
        }
        series->first[kept++].member = member;
    }
    series->count = kept;
    return true;
}

/* Where only one step is not packed, no series has told its model from the optimizer's state. */
static void drop_companions(struct series *series)
{
    size_t kept = 0;
    for (size_t i = 0; i < series->count; i++)
        if (!formats_is_companion(span_of(path_name(series->first[i].member.name))))
            series->first[kept++] = series->first[i];
    series->count = kept;
}

/* What is known of a run's folder. */
struct folder {
    const char *path;
    const struct discovery *discovery;
    struct buffer lost; /* of struct lost_folder */
};

static void folder_free(struct folder *folder)
{
    buffer_free(&folder->lost);
}

/* Has room for whatever may be added. An archive may be there three times, until `settle`. */
static struct candidate *new_candidates(struct run *run, const struct folder *folder,
                                        struct error *error)
{
    const struct discovery *discovery = folder->discovery;
    size_t room = BUFFER_COUNT(&discovery->found, struct discovered) +
                  3 * BUFFER_COUNT(&discovery->examined, struct examined) +
                  BUFFER_COUNT(&discovery->parts, const char *) +
                  BUFFER_COUNT(&folder->lost, struct lost_folder) + 1;
    return ARENA_NEW(&run->arena, struct candidate, room, error);
}

static bool take_series(struct run *run, const struct folder *folder, struct series all,
                        struct error *error)
{
    const struct discovery *discovery = folder->discovery;
    if (!drop_ranks(&all, &run->arena, error))
        return false;
    struct series chosen = all;
    if (!choose_series(&chosen, error))
        return false;
    if (chosen.count < all.count)
        run->first_other = all.first[chosen.first == all.first ? chosen.count : 0].member.name;
    run->others += all.count - chosen.count;
    size_t unpacked = chosen.count;
    if (!add_packed_steps(run, discovery, folder->path, &chosen, error))
        return false;
    if (chosen.count > unpacked)
        drop_companions(&chosen);
    if (!add_unfinished(run, discovery, folder->path, &chosen, error) ||
        !add_lost_steps(run, &folder->lost, folder->path, &chosen, error))
        return false;
    return settle(run, discovery->store, &chosen, error) && take_members(run, chosen, error);
}

static bool take_found(struct run *run, const struct folder *folder, struct error *error)
{
    const struct buffer *found = &folder->discovery->found;
    struct series all = {.first = new_candidates(run, folder, error),
                         .count = BUFFER_COUNT(found, struct discovered)};
    if (!all.first)
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (!describe(&all.first[i], run, &BUFFER_ITEMS(found, struct discovered)[i], error))
            return false;
    return !all.count || take_series(run, folder, all, error);
}

/* Numbered archives that hold models take the place of a lone model. */
static bool take_archives(struct run *run, const struct folder *folder, struct error *error)
{
    const struct discovery *discovery = folder->discovery;
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    struct series all = {.first = new_candidates(run, folder, error)};
    if (!all.first)
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->examined, struct examined); i++) {
        struct discovered found = {.name = name_below(folder->path, files[i].path)};
        struct run_member member;
        if (!files[i].identity.is_archive || !strpbrk(found.name.data, DIGITS))
            continue;
        bool is_located =
            locate_member(discovery->store, files[i].path.data, &member, &run->arena, error);
        if (!is_located && !error_is_in_files_or_disk(error))
            return false;
        if (!is_located || member.failure)
            continue;
        found.location = member.location;
        if (!describe(&all.first[all.count++], run, &found, error))
            return false;
    }
    if (all.count < 2)
        return true;
    if (run->count)
        run->first_other = run->members[0].name;
    run->others += run->count;
    run->count = 0;
    return take_series(run, folder, all, error);
}

bool take_discovered(struct run *run, struct discovery *discovery, const char *directory,
                     struct error *error)
{
    AUTO(folder_free) struct folder folder = {.path = directory, .discovery = discovery};
    if (!list_lost_folders(&folder.lost, discovery, directory, error) ||
        !take_found(run, &folder, error))
        return false;
    return run->count > 1 || take_archives(run, &folder, error);
}
