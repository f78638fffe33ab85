/* Sets names under headings, one for each numbered block or long scope that several share. */
#pragma once

#include "model/names/folding.h"

struct headed_row {
    struct folded_name name; /* less the headings above it; a heading has all members below it */
    unsigned depth;
    size_t children; /* rows one level below it; 0 unless it is a heading */
};

/* Appends rows of that struct, which point into the names. */
void add_headed_rows(struct buffer *rows, struct folded_names names);
