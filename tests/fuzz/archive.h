/* Reads an archive's members, and walks the folders that their names make. */
#pragma once

#include "archive/archive.h"
#include "fuzz.h"

typedef const struct archive *archive_reader(const struct source *source, struct arena *arena,
                                             struct error *error);

void fuzz_archive(archive_reader *read, struct span bytes);
