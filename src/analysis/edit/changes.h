/* The changes that an edit can make. Each applies to the paths that those before it have left. */
#pragma once

#include "formats/writing/writer.h"

enum change_kind {
    CHANGE_WEIGHTS,
    CHANGE_DROP,   /* GLOB */
    CHANGE_KEEP,   /* GLOB */
    CHANGE_RENAME, /* OLD=NEW */
    CHANGE_SUB,    /* REGEX=TEXT */
    CHANGE_SET,    /* NAME=FILE */
    CHANGE_CAST,   /* DTYPE */
};

struct change {
    enum change_kind kind;
    const char *argument;
};

/* Fails if it matches nothing. Copies, which have no path, are not touched. */
bool change_apply(struct model_edit *edit, const struct change *change, struct error *error);
