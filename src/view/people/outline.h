/* A model's tensors by role, with repeats folded. Reads no tensor data. */
#pragma once

#include "model/model.h"
#include "model/names/headings.h"

/* The item of each member of a row. */
struct outline_entry {
    struct span path; /* in by-name/ */
    const struct tensor *tensor;
    struct span tied_to; /* the path that it counts under; empty for most */
    enum role role;
};

struct outline_entries {
    const struct outline_entry *items;
    size_t count;
};

/* All tensors but the copies, and the weights inside a graph. If the names are damaged, paths are
 * those of the keys. */
const struct outline_entries *outline_entries(const struct model *model, struct error *error);

static inline const struct outline_entry *entry_of(const struct folded_name *name, size_t member)
{
    return name->members[member].item;
}

struct outline_row {
    struct headed_row headed;
    uint64_t elements; /* of its members that are not tied */
    bool is_closed;    /* the rows below this heading are left out to fit a screen */
};

struct outline_section {
    enum role role;
    const char *title;
    const struct outline_row *rows;
    size_t count;
};

/* The sections that have any rows: the weights, the optimizer's state, and the rest. */
struct outline {
    struct outline_section sections[ROLE_COUNT];
    size_t count;
};

#define ROWS_ON_A_SCREEN 24

const struct outline *model_outline(const struct model *model, struct error *error);

/* "bfloat16 [14336,4096]" */
void print_tensor_type(struct buffer *out, const struct tensor *tensor);

/* For a row that is no heading: that its tensors are damaged or tied, or nothing. */
void print_row_remark(struct buffer *out, const struct outline_row *row);
