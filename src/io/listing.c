#include "io/listing.h"

#include <limits.h>
#include <stdio.h>

#define MOST_NAMES_LISTED 12

const struct listed_name *listing_find(const struct listing *listing, struct span stem,
                                       const char *suffix)
{
    char name[NAME_MAX + 1];
    if (stem.size + strlen(suffix) > NAME_MAX)
        return NULL;
    snprintf(name, sizeof name, "%.*s%s", (int)stem.size, stem.data, suffix);
    return span_search(span_of(name), listing->names, listing->count, sizeof *listing->names);
}

void list_for_message(struct buffer *list, size_t n, const char *name)
{
    if (n <= MOST_NAMES_LISTED)
        buffer_printf(list, "%s%s", n ? ", " : "", n < MOST_NAMES_LISTED ? name : "...");
}
