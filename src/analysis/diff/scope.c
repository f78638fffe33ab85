#include "analysis/diff/scope.h"

#include "model/names/natural.h"
#include "model/words.h"

/* Each pair of scopes costs a pass over their names. Wrappers add one level each. */
#define DEEPEST_SCOPE 5
#define MOST_SAMPLES 64

static const void *item_at(struct sorted_names names, size_t n)
{
    return (const char *)names.items + n * names.item_size;
}

static struct span name_at(struct sorted_names names, size_t n)
{
    return *(const struct span *)item_at(names, n);
}

struct scope_names {
    struct span scope;
    struct sorted_names names; /* all that lie in it */
};

static struct scope_names names_in(struct sorted_names all, struct span scope)
{
    size_t first = span_lower_bound(scope, all.items, all.count, all.item_size);
    size_t past = first;
    while (past < all.count && span_has_prefix(name_at(all, past), scope))
        past++;
    struct sorted_names names = {
        .items = item_at(all, first), .count = past - first, .item_size = all.item_size};
    return (struct scope_names){.scope = scope, .names = names};
}

struct candidates {
    struct scope_names items[1 + MOST_SAMPLES * DEEPEST_SCOPE];
    size_t count;
};

/* The scopes that hold so many names or more, outermost first. Each has one of the samples. */
static void find_candidates(struct candidates *found, struct sorted_names all, size_t least)
{
    size_t step = MAX(least, divide_up(all.count, MOST_SAMPLES));
    found->items[0] = names_in(all, SPAN(""));
    found->count = 1;
    for (size_t n = step - 1; n < all.count; n += step) {
        struct span name = name_at(all, n);
        for (size_t size = 1, depth = 0; size < name.size && depth < DEEPEST_SCOPE; size++) {
            if (!ends_scope(name.data[size - 1]))
                continue;
            depth++;
            struct span scope = span_head(name, size);
            if (n >= step && span_has_prefix(name_at(all, n - step), scope))
                continue;
            found->items[found->count] = names_in(all, scope);
            found->count += found->items[found->count].names.count >= least;
        }
    }
}

static bool has_scope(struct span name)
{
    return span_contains(name, "/") || span_contains(name, ".");
}

/* Where both sides lose a scope, a layer's name has to remain: all layers have a "kernel". */
static size_t count_shared(struct scope_names a, struct scope_names b)
{
    size_t shared = 0;
    for (size_t i = 0, j = 0; i < a.names.count && j < b.names.count;) {
        struct span name = span_from(name_at(a.names, i), a.scope.size);
        int order = span_compare(name, span_from(name_at(b.names, j), b.scope.size));
        shared += !order && (!a.scope.size || !b.scope.size || has_scope(name));
        i += order <= 0;
        j += order >= 0;
    }
    return shared;
}

/* The candidates without which the most names are on both sides, if those are more than `floor`. */
static struct scopes best_scopes(const struct candidates *a, const struct candidates *b,
                                 size_t floor)
{
    struct scopes best = NO_SCOPES;
    for (size_t i = 0; i < a->count; i++) {
        for (size_t j = 0; j < b->count; j++) {
            size_t shared = count_shared(a->items[i], b->items[j]);
            bool wins_tie = shared == floor && part_has_word(best.a, WORD_AVERAGED) &&
                            !part_has_word(a->items[i].scope, WORD_AVERAGED);
            if (shared > floor || wins_tie) {
                floor = shared;
                best = (struct scopes){.a = a->items[i].scope, .b = b->items[j].scope};
            }
        }
    }
    return best;
}

struct scopes scopes_to_ignore(struct sorted_names a, struct sorted_names b)
{
    if (!a.count || !b.count || count_shared(names_in(a, SPAN("")), names_in(b, SPAN(""))))
        return NO_SCOPES;
    struct candidates of_a;
    struct candidates of_b;
    find_candidates(&of_a, a, a.count);
    find_candidates(&of_b, b, b.count);
    return best_scopes(&of_a, &of_b, 0);
}

struct scopes scopes_of_most(struct sorted_names a, struct sorted_names b)
{
    if (!a.count || !b.count)
        return NO_SCOPES;
    size_t half = MIN(a.count, b.count) / 2;
    struct candidates of_a;
    struct candidates of_b;
    find_candidates(&of_a, a, half + 1);
    find_candidates(&of_b, b, half + 1);
    return best_scopes(&of_a, &of_b, half);
}
