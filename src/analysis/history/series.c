#include "analysis/history/series.h"

#include "analysis/history/member.h"
#include "formats/folder_rules.h"

#include <ctype.h>

bool series_of(const char *name, struct span *series, struct arena *arena, struct error *error)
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

int by_step(const void *a, const void *b)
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

bool is_same_step(const char *stem, const char *name)
{
    const char *end = name + strcspn(name, "/");
    for (const char *slash = stem; *end && (slash = strchr(slash, '/')); slash++)
        end += 1 + strcspn(end + 1, "/");
    for (bool has_number = false;; has_number = true) {
        uint64_t own;
        uint64_t other;
        if (!next_count(&stem, &own) || !next_count(&name, &other) || name > end)
            return has_number;
        if (own != other)
            return false;
    }
}

static int by_series_and_step(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order : by_step(a, b);
}

static size_t depth_of(struct series series)
{
    size_t depth = 0;
    for (size_t i = 0; i < series.first->series.size; i++)
        depth += series.first->series.data[i] == '/';
    return depth;
}

/* Going by the first of its members that has any. */
static bool bytes_of_weights(struct series series, double *bytes, struct error *error)
{
    *bytes = 0;
    for (size_t i = 0; i < series.count && *bytes == 0; i++)
        if (!weigh_model(&series.first[i].member.location, bytes, error))
            return false;
    *bytes *= (double)series.count;
    return true;
}

bool choose_series(struct series *all, struct error *error)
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

bool take_members(struct run *run, struct series series, struct error *error)
{
    run->members = ARENA_NEW(&run->arena, struct run_member, series.count, error);
    for (size_t i = 0; run->members && i < series.count; i++)
        run->members[run->count++] = series.first[i].member;
    return run->members;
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

bool drop_ranks(struct series *all, struct arena *arena, struct error *error)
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

bool require_no_ranks(struct series series, struct error *error)
{
    for (size_t i = 0; i < series.count; i++)
        if (joiner_at(series, i))
            return refuse_ranks(series, i, error);
    return true;
}
