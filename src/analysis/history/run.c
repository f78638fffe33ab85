#include "analysis/history/run.h"

#include "analysis/history/checkpoint.h"
#include "base/limits.h"
#include "base/path.h"
#include "catalog/discover.h"
#include "catalog/locate.h"
#include "formats/folder_rules.h"

#include <ctype.h>

#define DIGITS "0123456789"

void run_free(struct run *run)
{
    arena_free(&run->arena);
}

static void drop_store(void *store)
{
    store_drop(store);
}

static struct store *store_for(struct run *run, const char *path, struct error *error)
{
    struct store *store = store_for_models(path, run->options, error);
    return store && arena_defer(&run->arena, drop_store, store, error) ? store : NULL;
}

/* What the checkpoints of one series share: the words and slashes of a name. A loss in a name, as
 * in "weights.09-1e-05.h5" and "weights.10-nan.h5", leaves no word. */
static bool series_of(const char *name, struct span *series, struct arena *arena,
                      struct error *error)
{
    AUTO(buffer_free) struct buffer words = {0};
    for (struct span word; *name; name += MAX(word.size, 1)) {
        for (word = (struct span){name, 0}; isalpha((unsigned char)name[word.size]);)
            word.size++;
        if (*name == '/')
            buffer_add_char(&words, '/');
        else if (!span_among(word, (const char *[]){"e", "nan", "inf", NULL}))
            buffer_add_span(&words, word);
    }
    *series = buffer_span(&words);
    return buffer_ok(&words, error) && arena_keep(arena, series, error);
}

struct candidate {
    struct span series;
    struct run_member member;
};

/* Moves on to the next whole number of a name. One with a point in it is a loss or a score. */
static bool next_count(const char **name, uint64_t *count)
{
    for (size_t size; *(*name += strcspn(*name, DIGITS)); *name += size) {
        size = strspn(*name, DIGITS);
        if ((*name)[size] == '.' && isdigit((unsigned char)(*name)[size + 1])) {
            size += 1 + strspn(*name + size + 1, DIGITS);
        } else if (span_to_decimal((struct span){*name, size}, count)) {
            *name += size;
            return true;
        }
    }
    return false;
}

static int by_step(const void *a, const void *b)
{
    const char *first = ((const struct candidate *)a)->member.name;
    const char *second = ((const struct candidate *)b)->member.name;
    for (const char *x = first, *y = second;;) {
        uint64_t x_count = 0;
        uint64_t y_count = 0;
        bool x_has_more = next_count(&x, &x_count);
        bool y_has_more = next_count(&y, &y_count);
        if (x_count != y_count)
            return ORDER(x_count, y_count);
        if (!x_has_more && !y_has_more)
            return strverscmp(first, second);
    }
}

static int by_series_and_step(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order : by_step(a, b);
}

struct series {
    struct candidate *first;
    size_t count;
};

static size_t depth_of(struct series series)
{
    size_t depth = 0;
    for (size_t i = 0; i < series.first->series.size; i++)
        depth += series.first->series.data[i] == '/';
    return depth;
}

/* 0 for a model that cannot be read. */
static bool weigh(const struct location *location, double *bytes, struct error *error)
{
    struct model *model = model_open(location, &(struct model_options){0}, error);
    struct open_checkpoint *checkpoint = model ? checkpoint_list(model, error) : NULL;
    bool is_weighed = checkpoint || error_is_in_files_or_disk(error);
    *bytes = checkpoint ? (double)checkpoint->bytes : 0;
    checkpoint_close(checkpoint);
    return is_weighed;
}

/* Going by the first of its members that has any. */
static bool bytes_of_weights(struct series series, double *bytes, struct error *error)
{
    *bytes = 0;
    for (size_t i = 0; i < series.count && *bytes == 0; i++)
        if (!weigh(&series.first[i].member.location, bytes, error))
            return false;
    *bytes *= (double)series.count;
    return true;
}

/* Exports and best checkpoints lie in folders of their own, and a trainer may save the optimizer
 * and the random state beside each model. If there is no series at all, every model is taken. */
static bool choose_series(struct series *all, struct error *error)
{
    struct series best = {0};
    double best_bytes = 0;
    sort_items(all->first, all->count, sizeof *all->first, by_series_and_step);
    for (size_t start = 0, end = 0; start < all->count; start = end) {
        while (end < all->count && !span_order(&all->first[start], &all->first[end]))
            end++;
        struct series series = {all->first + start, end - start};
        double bytes;
        if (series.count == 1 || series.count == all->count ||
            (best.first && best_bytes > 0 && depth_of(series) > depth_of(best)))
            continue;
        if (!bytes_of_weights(series, &bytes, error))
            return false;
        if (!best.first || bytes > best_bytes || (bytes > 0 && depth_of(series) < depth_of(best))) {
            best = series;
            best_bytes = bytes;
        }
    }
    *all = best.count ? best : *all;
    return true;
}

static bool take_members(struct run *run, struct series series, struct error *error)
{
    run->members = ARENA_NEW(&run->arena, struct run_member, series.count, error);
    for (size_t i = 0; run->members && i < series.count; i++)
        run->members[run->count++] = series.first[i].member;
    return run->members;
}

/* A trainer's folder for one step holds the optimizer and the random state beside the model. Fails,
 * leaving the error as it was, unless one model there has most of the weights. */
static bool locate_heaviest(struct store *store, const char *path, struct location *location,
                            struct arena *arena, struct error *error)
{
    AUTO(discovery_free) struct discovery discovery = {store};
    struct error ignored;
    const struct location *heaviest = NULL;
    double most = 0;
    double total = 0;
    if (!discover(&discovery, path, &ignored))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&discovery.found, struct discovered); i++) {
        const struct location *next =
            &BUFFER_ITEMS(&discovery.found, struct discovered)[i].location;
        double bytes;
        if (!weigh(next, &bytes, &ignored))
            return false;
        heaviest = bytes > most ? next : heaviest;
        most = MAX(most, bytes);
        total += bytes;
    }
    return heaviest && most > 0.9 * total && location_copy(location, heaviest, arena, error);
}

/* A file that cannot be told to be a model gives a member with a failure. */
static bool locate_in(struct store *store, const char *path, struct run_member *member,
                      struct arena *arena, struct error *error)
{
    *member = (struct run_member){path};
    if (locate(store, path, &member->location, arena, error) ||
        (error->code == ERROR_AMBIGUOUS &&
         locate_heaviest(store, path, &member->location, arena, error))) {
        /* Any file of a checkpoint stands for it. */
        if (span_starts_with(span_of(path), member->location.path))
            member->name = member->location.path;
        return true;
    }
    member->location.path = path;
    return error_is_in_files_or_disk(error) && error->code != ERROR_AMBIGUOUS &&
           store_has(store, path) &&
           (member->failure = arena_copy(arena, span_of(error->message), error));
}

/* What joins it with a neighbour of the series, if the two are ranks of one save; or NULL. */
static const char *joiner_at(struct series series, size_t position)
{
    const char *path = series.first[position].member.location.path;
    const char *joiner = NULL;
    if (position > 0)
        joiner = formats_join_ranks(path, series.first[position - 1].member.location.path);
    if (!joiner && position + 1 < series.count)
        joiner = formats_join_ranks(path, series.first[position + 1].member.location.path);
    return joiner;
}

static bool refuse_ranks(struct series series, size_t position, struct error *error)
{
    return fail(error, ERROR_WRONG_KIND,
                "%s and the files named like it are ranks of one save, and no steps of a run; join "
                "each save with %s first",
                series.first[position].member.location.path, joiner_at(series, position));
}

/* Fails if nothing else is left. */
static bool drop_ranks(struct series *all, struct arena *arena, struct error *error)
{
    struct series kept = {.first = ARENA_NEW(arena, struct candidate, all->count, error)};
    if (!kept.first)
        return false;
    for (size_t i = 0; i < all->count; i++)
        if (!joiner_at(*all, i))
            kept.first[kept.count++] = all->first[i];
    if (!kept.count)
        return refuse_ranks(*all, 0, error);
    memcpy(all->first, kept.first, kept.count * sizeof *kept.first);
    all->count = kept.count;
    return true;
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
        if (!store || !locate_in(store, paths[i], &next->member, &run->arena, error) ||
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
    for (size_t i = 0; i < listed.count; i++)
        if (joiner_at(listed, i))
            return refuse_ranks(listed, i, error);
    return take_members(run, listed, error);
}

static bool describe(struct candidate *candidate, struct run *run, const struct discovered *found,
                     struct error *error)
{
    struct run_member *member = &candidate->member;
    return (member->name = arena_copy(&run->arena, found->name, error)) &&
           series_of(member->name, &candidate->series, &run->arena, error) &&
           location_copy(&member->location, &found->location, &run->arena, error);
}

/* Adds a file that is yet to be located, if `name` is like those of the series. */
static bool add_if_alike(struct run *run, struct series *chosen, const char *path, struct span name,
                         const char *directory, struct error *error)
{
    struct candidate *next = &chosen->first[chosen->count];
    name = span_from(name, span_starts_with(name, directory) ? strlen(directory) : 0);
    name = span_from(name, strspn(name.data, "/"));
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
        if (!member.location.format) {
            if (kept && strcmp(name, series->first[kept - 1].member.name) == 0)
                continue;
            const char *path = arena_copy(&run->arena, span_of(member.location.path), error);
            if (!path || !locate_in(store, path, &member, &run->arena, error))
                return false;
            member.name = name;
        }
        series->first[kept++].member = member;
    }
    series->count = kept;
    return true;
}

static bool take_discovered(struct run *run, const struct discovery *discovery,
                            const char *directory, struct error *error)
{
    size_t count = BUFFER_COUNT(&discovery->found, struct discovered);
    size_t room = count + BUFFER_COUNT(&discovery->examined, struct examined) +
                  BUFFER_COUNT(&discovery->parts, const char *) + 1;
    struct candidate *all = ARENA_NEW(&run->arena, struct candidate, room, error);
    if (!all)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!describe(&all[i], run, &BUFFER_ITEMS(&discovery->found, struct discovered)[i], error))
            return false;
    struct series chosen = {all, count};
    if (!drop_ranks(&chosen, &run->arena, error))
        return false;
    count = chosen.count;
    if (!choose_series(&chosen, error))
        return false;
    run->others = count - chosen.count;
    if (run->others)
        run->first_other = all[chosen.first == all ? chosen.count : 0].member.name;
    return add_unfinished(run, discovery, directory, &chosen, error) &&
           settle(run, discovery->store, &chosen, error) && take_members(run, chosen, error);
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
    if (is_folder &&
        (!store_enter(discovery.store, paths[0], error) || !discover(&discovery, paths[0], error)))
        return false;
    return discovery.found.size ? take_discovered(run, &discovery, paths[0], error)
                                : take_listed(run, paths, count, error);
}
