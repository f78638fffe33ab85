/* Which of the weights in a folder its library would load. */
#pragma once

#include "formats/folder_rules.h"
#include "formats/hub/names.h"

/* The file for that variant, or for the usual weights if it is NULL. NULL if there is none. Weights
 * count only beside their library's config, or where a Trainer has saved them. */
const char *weights_in(const struct listing *folder, const char *variant);

/* Appends the variants that there are as a list for a message, and counts them. */
size_t list_variants(struct buffer *list, const struct listing *folder);

/* By the file's content; or by its name, if it has been destroyed. */
bool locate_weights(const struct listing *folder, const char *name, struct location *location,
                    struct arena *arena, struct error *error);

/* A `claim` for a folder with weights of its own. */
bool claim_weights(const struct listing *folder, bool only_saves, struct claim *claim,
                   struct arena *arena, struct error *error);
