/* Turns any names into distinct, valid paths, and holds them as a forest of directories. */
#pragma once

#include "base/arena.h"

#define NO_ITEM UINT32_MAX
#define NAME_ENTRY_BITS 25 /* the number of an entry fits in these, and so in an inode number */

struct name_entry {
    const char *name; /* one component, not followed by a NUL */
    uint64_t size : 64 - 2 * NAME_ENTRY_BITS;
    uint64_t parent : NAME_ENTRY_BITS;
    uint64_t child_count : NAME_ENTRY_BITS;
    uint32_t item; /* what is named by the path that ends here, or NO_ITEM */
    uint32_t first_child;
};

/* The first entries are the roots, which have no name. */
struct name_index {
    const struct name_entry *entries;
    size_t count;
    const uint32_t *children; /* those of each entry in a row, in byte order */
};

static inline struct span name_of_entry(const struct name_entry *entry)
{
    return (struct span){entry->name, entry->size};
}

static inline uint32_t name_child(const struct name_index *index, uint32_t parent, size_t position)
{
    return index->children[index->entries[parent].first_child + position];
}

/* The child with that name, or 0, which is a root and so nobody's child. */
uint32_t name_find(const struct name_index *index, uint32_t parent, struct span name);

/* Appends the path of an entry from its root. */
void name_print_path(struct buffer *out, const struct name_index *index, uint32_t entry);

/* What a format puts into its names, and paths are better without. */
struct name_noise {
    const char *suffix;
    const char *const *undotted; /* components that lose their leading dot; ends in NULL */
};

/* What an item takes up in the tree besides its own name. The lists end in NULL, or are NULL. */
struct name_rules {
    const char *const *inside;   /* names within its directory; one ending in "." is a prefix */
    const char *const *suffixes; /* names beside it: its own with each of these */
};

enum name_form {
    NAME_COMPONENT, /* one component, in which a slash is escaped too */
    NAME_PATH,      /* split at slashes */
    NAME_VERBATIM,  /* split at slashes, and valid already */
};

struct named_item {
    struct span name; /* must outlive the index */
    enum name_form form;
    uint32_t root;
    uint32_t item;
};

/* Describes the n-th name. Of two that collide, the earlier keeps its path. */
typedef struct named_item name_supplier(const void *context, size_t n);

struct name_source {
    name_supplier *supply;
    const void *context;
    size_t count;
    size_t root_count; /* one if left out */
    struct name_rules rules;
    const struct name_noise *noise; /* in those of NAME_PATH; or NULL */
};

struct name_index *name_index_build(const struct name_source *source, struct arena *arena,
                                    struct error *error);
