/* Lists the members of a tar. */
#pragma once

#include "archive/archive.h"
#include "archive/tar_header.h"

bool starts_as_tar(struct span head);

/* One that is cut or damaged is returned with its fault, and with the members before that. */
const struct archive *tar_read(const struct source *source, struct arena *arena,
                               struct error *error);

/* The same for a source whose size is not known yet. `grow` raises that to `size` if it can. */
typedef bool source_grower(void *context, uint64_t size, struct error *error);
struct archive *tar_read_growing(const struct source *source, source_grower *grow, void *context,
                                 struct arena *arena, struct error *error);
