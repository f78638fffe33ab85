/* Finds the way through one model's tree.
 *
 * A node is a place: three small numbers, from which all else follows. Nothing is allocated for a
 * node, so there is nothing to forget, and a place stays valid if its model is closed and reopened.
 */
#pragma once

#include "tree/layout.h"

#include <limits.h>

#define GRAPH_BITS 6
#define PLACE_BITS (ROW_BITS + GRAPH_BITS + NAME_ENTRY_BITS)

/* The root is all zeros. */
struct place {
    uint32_t row;
    uint32_t graph; /* 0 for the default meta graph, else one more than its number */
    uint32_t item;  /* an entry of the row's own family, if it has one; else an item of its owner */
};

uint64_t place_pack(struct place place);
struct place place_unpack(uint64_t packed);

static inline const struct rule *place_rule(struct place place)
{
    return layout_row(place.row)->rule;
}

/* What a file or link is about. */
bool place_subject(const struct model *model, struct place place, struct subject *subject,
                   struct error *error);

/* A directory, ready to be searched or listed. */
struct place_directory {
    struct place place;
    struct subject subject;
    const struct name_index *index; /* of its family, or NULL */
    bool has_fixed_children;
    struct place fixed; /* the graph and item that those get */
};

bool place_enter(const struct model *model, struct place place, struct place_directory *directory,
                 struct error *error);

struct place_entry {
    bool found;
    struct place place;
    char name[NAME_MAX + 1]; /* set by place_next alone */
};

bool place_lookup(const struct place_directory *directory, struct span name,
                  struct place_entry *entry, struct error *error);

/* The first entry at or after the position, which starts at 0 and is left after it. */
bool place_next(const struct place_directory *directory, uint64_t *position,
                struct place_entry *entry, struct error *error);
