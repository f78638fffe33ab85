/* Verifies a zip member's CRC-32 from the reads that happen anyway. */
#pragma once

#include "io/source.h"

/* Gives the source that checksum. */
bool zip_checksum_attach(struct source *source, uint32_t expected, struct arena *arena,
                         struct error *error);
