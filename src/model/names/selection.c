#include "model/names/selection.h"

#include "model/names/natural.h"

/* Names that are the same but for their numbers, in natural order. */
struct series {
    const struct foldable *members;
    size_t count;
};

static int by_pattern(const void *a, const void *b)
{
    const struct foldable *first = a;
    const struct foldable *second = b;
    int order = pattern_compare(first->name, second->name);
    return order ? order : natural_compare(first->name, second->name);
}

/* Takes the name's next number off its start, and all before that. Empty if it has no more. */
static struct span take_number(struct span *name)
{
    while (name->size) {
        struct name_token token = first_token(*name);
        *name = span_from(*name, token.text.size);
        if (token.kind == TOKEN_NUMBER || token.kind == TOKEN_COUNTER)
            return token.text;
    }
    return SPAN("");
}

static int compare_numbers(struct span a, struct span b)
{
    int order = 0;
    while (!order && (a.size || b.size))
        order = span_compare(take_number(&a), take_number(&b));
    return order;
}

/* 0 for series that have the same numbers, and so may fold together by their words. */
static int by_numbers(const void *a, const void *b, void *context)
{
    const struct selection_rules *rules = context;
    const struct series *first = a;
    const struct series *second = b;
    int order = ORDER(first->count, second->count);
    for (size_t i = 0; !order && i < first->count; i++)
        order = compare_numbers(first->members[i].name, second->members[i].name);
    if (!order && rules->of_words)
        order = rules->of_words(first->members->item, second->members->item);
    return order;
}

static int by_first_member(const void *a, const void *b)
{
    return natural_order(((const struct folded_name *)a)->members,
                         ((const struct folded_name *)b)->members);
}

/* Returns how many there are. */
static size_t find_series(struct series *series, struct foldable *foldables, size_t count)
{
    size_t found = 0;
    sort_items(foldables, count, sizeof *foldables, by_pattern);
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && pattern_compare(foldables[first].name, foldables[past].name) == 0)
            past++;
        series[found++] = (struct series){.members = foldables + first, .count = past - first};
    }
    return found;
}

bool fold_selection(struct foldable *foldables, size_t count, struct selection_rules rules,
                    struct folded_names *folded, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer names = {0};
    struct series *series = ARENA_NEW(&scratch, struct series, count, error);
    struct foldable *next = ARENA_NEW(arena, struct foldable, count, error);
    if (!series || !next)
        return false;
    size_t series_count = find_series(series, foldables, count);
    qsort_r(series, series_count, sizeof *series, by_numbers, &rules);
    for (size_t first = 0, past = 0; first < series_count; first = past) {
        struct foldable *members = next;
        for (; past < series_count && by_numbers(&series[first], &series[past], &rules) == 0;
             past++)
            next = mempcpy(next, series[past].members, series[past].count * sizeof *next);
        struct folded_names part;
        if (!fold_names(members, (size_t)(next - members), rules.of_lines, &part, arena, error))
            return false;
        buffer_add(&names, part.items, part.count * sizeof *part.items);
    }
    folded->count = BUFFER_COUNT(&names, struct folded_name);
    sort_items(names.data, folded->count, sizeof *folded->items, by_first_member);
    folded->items = arena_adopt(arena, &names, error);
    return folded->items;
}
