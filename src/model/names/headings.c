#include "model/names/headings.h"

#include "model/names/natural.h"

#include <ctype.h>

#define LONG_SCOPE 28    /* bytes, past which repeating it on each line hides the rest */
#define DEEPEST_SCOPE 16 /* what lies below gets no headings */

/* Names that share their first `scope` bytes, of which the headings above them have `headed`. */
struct group {
    const struct folded_name *names;
    size_t count;
    size_t headed;
    size_t scope;
    unsigned depth;
    unsigned scope_depth;
};

/* Where the scope that starts there ends; or 0 if the name's last part starts there. */
static size_t end_of_scope(struct span text, size_t start)
{
    int open_braces = 0;
    for (size_t at = start; at + 1 < text.size; at++) {
        open_braces += (text.data[at] == '{') - (text.data[at] == '}');
        if (!open_braces && ends_scope(text.data[at]))
            return at + 1;
    }
    return 0;
}

/* The names from that one on that lie in its next scope. */
static struct group inner_group(struct group outer, size_t first)
{
    struct group inner = outer;
    inner.names += first;
    inner.count = 1;
    inner.scope = end_of_scope(inner.names->text, outer.scope);
    inner.scope_depth++;
    if (!inner.scope || inner.scope_depth > DEEPEST_SCOPE)
        return inner;
    struct span scope = span_head(inner.names->text, inner.scope);
    while (first + inner.count < outer.count) {
        struct span text = inner.names[inner.count].text;
        if (text.size == scope.size || !span_has_prefix(text, scope))
            break;
        inner.count++;
    }
    return inner;
}

static bool has_digit(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (isdigit((uint8_t)text.data[i]))
            return true;
    return false;
}

static bool has_inner_scopes(struct group group)
{
    for (size_t i = 0; i < group.count; i++)
        if (end_of_scope(group.names[i].text, group.scope))
            return true;
    return false;
}

static struct span unheaded_scope(struct group group)
{
    return span_from(span_head(group.names->text, group.scope), group.headed);
}

/* "layers.0." is a block, and "dense_1/" only a layer. A scope that holds nothing but another waits
 * for that one, unless it is a block and the other is not. */
static bool deserves_heading(struct group group)
{
    struct span scope = unheaded_scope(group);
    struct group inner = inner_group(group, 0);
    bool is_block = has_digit(scope) && has_inner_scopes(group);
    if (inner.count == group.count)
        return is_block && !has_digit(span_from(unheaded_scope(inner), scope.size));
    return is_block || (scope.size > LONG_SCOPE && scope.size * group.count > 3UL * LONG_SCOPE);
}

static size_t add_group(struct buffer *rows, struct group group);

static void add_under_heading(struct buffer *rows, struct group group)
{
    const struct folded_name *last = &group.names[group.count - 1];
    size_t position = BUFFER_COUNT(rows, struct headed_row);
    struct headed_row heading = {
        .name = {.text = unheaded_scope(group),
                 .members = group.names->members,
                 .count = (size_t)(last->members + last->count - group.names->members)},
        .depth = group.depth};
    BUFFER_PUSH(rows, heading);
    group.headed = group.scope;
    group.depth++;
    size_t children = add_group(rows, group);
    if (!rows->failed)
        BUFFER_ITEMS(rows, struct headed_row)[position].children = children;
}

/* Returns how many rows it has added at the group's own depth. */
static size_t add_group(struct buffer *rows, struct group group)
{
    size_t added = 0;
    for (size_t first = 0; first < group.count;) {
        struct group inner = inner_group(group, first);
        first += inner.count;
        if (inner.count == 1) {
            struct headed_row row = {.name = *inner.names, .depth = group.depth};
            row.name.text = span_from(row.name.text, group.headed);
            BUFFER_PUSH(rows, row);
            added++;
        } else if (deserves_heading(inner)) {
            add_under_heading(rows, inner);
            added++;
        } else {
            added += add_group(rows, inner);
        }
    }
    return added;
}

void add_headed_rows(struct buffer *rows, struct folded_names names)
{
    add_group(rows, (struct group){.names = names.items, .count = names.count});
}
