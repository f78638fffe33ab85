/* A snappy-compressed block as a source of its plain bytes. */
#pragma once

#include "formats/protobuf/wire.h"

/* No byte of such a block can be reached without the rest, so it goes through the block cache. The
 * source lives until the arena is freed. */
const struct source *snappy_block_open(struct region compressed, struct arena *arena,
                                       struct error *error);
