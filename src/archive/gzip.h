/* A gzip file as an archive: that of the tar in it, or else of one member, named as the file is
 * less its ".gz". */
#pragma once

#include "archive/archive.h"

bool starts_as_gzip(struct span head);

/* Inflates it all once, since nothing else tells its size, and so verifies it. If it is damaged,
 * that is the archive's fault and every member fails its checksum. Fails past `limit` bytes. */
const struct archive *gzip_read(const struct source *file, uint64_t limit, struct arena *arena,
                                struct error *error);
