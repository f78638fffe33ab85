#include "model/names/nearest.h"

#include "base/escape.h"
#include "model/names/natural.h"

#include <ctype.h>

#define MOST_NEAREST 3
#define LONGEST_COMPARED 96 /* bytes at the end of a name, where names differ most */

static struct span compared_part(struct span name)
{
    return span_from(name, name.size - MIN(name.size, LONGEST_COMPARED));
}

static int loosely(char byte)
{
    return ends_scope(byte) ? '/' : tolower((uint8_t)byte);
}

/* The fewest edits that make `wanted` a part of the name. */
static size_t edits_to_fit(struct span wanted, struct span name)
{
    size_t edits[LONGEST_COMPARED + 1]; /* for each start of `wanted`, to end at this byte */
    size_t fewest = wanted.size;
    for (size_t i = 0; i <= wanted.size; i++)
        edits[i] = i;
    for (size_t at = 0; at < name.size; at++) {
        int byte = loosely(name.data[at]);
        size_t diagonal = 0;
        for (size_t i = 1; i <= wanted.size; i++) {
            size_t replaced = diagonal + (loosely(wanted.data[i - 1]) != byte);
            diagonal = edits[i];
            edits[i] = MIN(replaced, MIN(edits[i], edits[i - 1]) + 1);
        }
        fewest = MIN(fewest, edits[wanted.size]);
    }
    return fewest;
}

struct guess {
    struct span path;
    size_t edits;
};

static bool is_nearer(struct guess a, struct guess b)
{
    return a.edits != b.edits ? a.edits < b.edits : a.path.size < b.path.size;
}

void print_nearest(struct buffer *out, struct span wanted, const struct tensor_paths *paths)
{
    struct guess nearest[MOST_NEAREST + 1];
    size_t count = 0;
    for (size_t i = 0; i < paths->count; i++) {
        struct guess guess = {.path = paths->sorted[i].path};
        guess.edits = edits_to_fit(compared_part(wanted), compared_part(guess.path));
        size_t at = count;
        for (; at && is_nearer(guess, nearest[at - 1]); at--)
            nearest[at] = nearest[at - 1];
        nearest[at] = guess;
        count = MIN(count + 1, MOST_NEAREST);
    }
    /* Beside a near miss, a far one only distracts. */
    while (count > 1 && nearest[count - 1].edits > 2 * nearest[0].edits + 1)
        count--;
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_add_text(out, i + 1 < count ? ", " : " or ");
        buffer_add_text(out, show(nearest[i].path).text);
    }
}
