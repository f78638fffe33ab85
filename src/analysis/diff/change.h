/* How a tensor or a signature of one model differs in the other. */
#pragma once

enum change {
    CHANGE_NONE,
    CHANGE_ADDED,
    CHANGE_REMOVED,
    CHANGE_DTYPE,
    CHANGE_SHAPE,
    CHANGE_QUANTIZATION,
    CHANGE_VALUES,
    CHANGE_RENAMED,
    CHANGE_UNREADABLE
};

/* Stable, as smtool diff --json gives it. */
static inline const char *change_name(enum change change)
{
    return (const char *[]){"equal",        "added",   "removed", "dtype",     "shape",
                            "quantization", "changed", "renamed", "unreadable"}[change];
}
