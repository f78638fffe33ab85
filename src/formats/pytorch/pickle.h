/* Reads Python's pickles, of protocols 0 to 5, into inert values. Nothing in one runs. */
#pragma once

#include "formats/pytorch/python.h"
#include "io/source.h"

/* What the pickles of one file have in common. Starts zeroed. */
struct pickles {
    struct arena arena;       /* holds the values */
    struct buffer imports;    /* a span for each global that they name, in order, with repeats */
    struct buffer references; /* a pointer to each PY_PERSISTENT value */
    uint64_t steps;
};

void pickles_free(struct pickles *pickles);

/* Counts work that is done for the file at that path, and fails if it is past the limit. */
bool pickles_spend(struct pickles *pickles, uint64_t steps, const char *path, struct error *error);

/* Reads the pickle at `*offset`, and moves that past it. */
struct py_value *pickle_load(struct pickles *pickles, const struct source *source, uint64_t *offset,
                             struct error *error);

/* Reads a pickle of millions of small objects, which as values would take gigabytes. Each object is
 * offered to the taker once it has its state. The caller bounds the size of the source. */
struct py_value *pickle_load_records(struct pickles *pickles, const struct source *source,
                                     struct record_taker taker, struct error *error);
