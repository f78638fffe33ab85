/* The Python code that loading a file would import. */
#pragma once

#include "formats/pytorch/pickle.h"
#include "model/problems.h"

/* Adds the note python_code, unless the pickles import only what PyTorch itself
 * holds to be harmless. */
bool imports_report(struct pickles *pickles, bool is_script, const char *path,
                    struct problems *notes, struct error *error);
