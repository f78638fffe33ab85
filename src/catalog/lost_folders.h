/* Folders that a search finds no model in, although they should have one. */
#pragma once

#include "catalog/discovery.h"

struct lost_folder {
    const char *path;
    const struct fault *fault;
};

/* Adds a struct lost_folder for each empty step, and for each folder whose other files show that it
 * has lost its weights. They last as long as the discovery. */
bool list_lost_folders(struct buffer *lost, struct discovery *discovery, const char *top,
                       struct error *error);

/* Whether an empty folder is named like the steps of a run beside it. If so, the error says that.
 */
bool is_empty_step(const struct discovery *discovery, const char *folder, struct error *error);
