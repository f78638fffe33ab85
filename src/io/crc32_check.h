/* Verifies a zip member's CRC-32 from the reads that happen anyway, in whatever order they come. */
#pragma once

#include "io/source.h"

/* Gives the source that checksum. */
bool crc32_check_attach(struct source *source, uint32_t expected, struct arena *arena,
                        struct error *error);
