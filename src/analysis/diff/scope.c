#include "analysis/diff/scope.h"

/* Each pair of depths costs a pass over the names. Wrappers add one level each. */
#define DEEPEST_SCOPE 4

static struct span name_at(struct sorted_names names, size_t n)
{
    return *(const struct span *)(const void *)((const char *)names.items + n * names.item_size);
}

/* Lists the scopes that all the names share, from the empty one on, and returns their number. */
static size_t shared_scopes(struct sorted_names names, struct span scopes[DEEPEST_SCOPE + 1])
{
    struct span first = name_at(names, 0);
    struct span last = name_at(names, names.count - 1);
    size_t count = 0;
    scopes[count++] = SPAN("");
    for (size_t i = 0; i < MIN(first.size, last.size) && first.data[i] == last.data[i]; i++)
        if (first.data[i] == '/' && count <= DEEPEST_SCOPE)
            scopes[count++] = span_head(first, i + 1);
    return count;
}

/* Where both sides lose a scope, a layer's name has to remain: all layers have a "kernel". */
static size_t count_shared(struct sorted_names a, struct sorted_names b, struct scopes scopes)
{
    size_t shared = 0;
    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        struct span name = span_from(name_at(a, i), scopes.a.size);
        int order = span_compare(name, span_from(name_at(b, j), scopes.b.size));
        shared += !order && (!scopes.a.size || !scopes.b.size || span_contains(name, "/"));
        i += order <= 0;
        j += order >= 0;
    }
    return shared;
}

struct scopes scopes_to_ignore(struct sorted_names a, struct sorted_names b)
{
    struct scopes best = {SPAN(""), SPAN("")};
    if (!a.count || !b.count || count_shared(a, b, best))
        return best;
    struct span of_a[DEEPEST_SCOPE + 1];
    struct span of_b[DEEPEST_SCOPE + 1];
    size_t a_count = shared_scopes(a, of_a);
    size_t b_count = shared_scopes(b, of_b);
    size_t most = 0;
    for (size_t i = 0; i < a_count; i++) {
        for (size_t j = 0; j < b_count; j++) {
            struct scopes scopes = {of_a[i], of_b[j]};
            size_t shared = count_shared(a, b, scopes);
            if (shared > most) {
                most = shared;
                best = scopes;
            }
        }
    }
    return best;
}
