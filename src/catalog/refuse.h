/* Says why a path gave no model, and what the user may have meant. Each returns false. `history` is
 * what has been found out so far, as sentences; or empty. */
#pragma once

#include "catalog/discovery.h"

bool refuse_missing(struct store *store, const char *path, struct error *error);

/* For a file that no format has taken. `foreign` is what its start has shown. */
bool refuse_file(struct store *store, const char *path, struct fault foreign, struct error *error);

/* For a folder in which a thorough discovery has found nothing. */
bool refuse_folder(const char *directory, const struct discovery *discovery, const char *history,
                   struct error *error);
