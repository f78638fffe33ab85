/* The names in a folder of a store. */
#pragma once

#include "base/buffer.h"

#include <dirent.h>

struct listed_name {
    struct span name;   /* ends in a NUL */
    unsigned char type; /* DT_DIR, DT_LNK, DT_REG or another */
};

struct listing {
    struct store *store;
    const char *directory;
    /* In byte order, without ".", ".." and ways into the daemon's own mount. */
    const struct listed_name *names;
    size_t count;
};

/* The entry named stem + suffix, or NULL. */
const struct listed_name *listing_find(const struct listing *listing, struct span stem,
                                       const char *suffix);

static inline bool listing_has(const struct listing *folder, const char *name)
{
    return listing_find(folder, span_of(name), "");
}

/* Appends the n-th name of a list for a message, which shows only the first few. */
void list_for_message(struct buffer *list, size_t n, const char *name);
