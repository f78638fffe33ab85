/* The tree of one model, as data. */
#pragma once

#include "tree/families.h"

enum node_kind {
    NODE_DIRECTORY,
    NODE_FILE,
    NODE_LINK
};

struct rule {
    const char *name;
    enum node_kind kind;
    const struct view *view;     /* of a file, or a link's target */
    const struct rule *children; /* of a directory; the list ends in a rule without a name */
    bool (*exists)(const struct subject *subject); /* of a directory; always, if NULL */
    /* If set, the directory holds the family's paths, and `children` applies to each of its items.
     */
    const struct family *family;
    /* Each item is then not a directory of these children, but a file: its name and theirs. */
    bool is_flat;
};

/* A rule in one of its places. Rules are shared, and rows are not, so a row tells files apart. */
struct row {
    const struct rule *rule;
    const struct family *owner; /* the nearest family above it, whose item it is about; or NULL */
    uint8_t first_child;
    uint8_t child_count;
};

#define ROW_BITS 8

/* The root is row 0. */
const struct row *layout_row(unsigned number);
