/* Opens a step with its items, or an item alone. */
#pragma once

#include "model/model.h"

/* A model's `own`. */
struct orbax_save {
    json_t *metadata;         /* what the step records, and its items of JSON under "items" */
    struct span items;        /* the names of those that hold arrays, for people */
    struct span unread_items; /* the names of those that hold neither arrays nor JSON */
};

/* A format's `open`. */
bool step_open(struct model *model, struct error *error);
