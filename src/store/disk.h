/* The store's part that lies in the real filesystem. `shared` is NULL unless other users will read
 * what is found, and then nothing is given that lies outside those bounds and is closed to them. */
#pragma once

#include "io/listing.h"
#include "store/bounds.h"

/* Appends a struct listed_name for each entry. */
bool disk_list(const char *directory, const struct bounds *shared, struct buffer *names,
               struct arena *arena, struct error *error);

const struct source *disk_open(const char *path, const struct bounds *shared, struct arena *arena,
                               struct error *error);

/* See store_open_own. */
const struct source *disk_open_own(const char *directory, const char *name,
                                   const struct bounds *shared, const char **link,
                                   struct arena *arena, struct error *error);

bool fail_not_regular(const char *path, struct error *error);
