/* The Python code that loading a file would import. */
#pragma once

#include "formats/pytorch/pickle.h"
#include "model/problems.h"

/* Who wrote the pickles, and so whose own classes are expected in them. */
enum pickler {
    PICKLER_ANY,
    PICKLER_SCRIPT,
    PICKLER_TRAINER, /* transformers', which keeps its settings and random state beside a model */
};

/* Whether PyTorch itself holds that global to be harmless. */
bool import_is_usual(struct span name);

/* Adds the note python_code, unless the pickles import only what PyTorch itself
 * holds to be harmless. */
bool imports_report(struct pickles *pickles, enum pickler pickler, const char *path,
                    struct problems *notes, struct error *error);
