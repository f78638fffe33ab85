/* What one file is, by its content. */
#pragma once

#include "model/format.h"

struct identity {
    struct location location; /* its format is NULL unless the file is a model, or part of one */
    bool is_certain;
    bool is_accessory;
    bool is_archive;      /* and no model itself */
    struct fault foreign; /* if it is neither; see name_foreign */
};

bool identify(struct store *store, const char *path, struct identity *identity, struct arena *arena,
              struct error *error);
