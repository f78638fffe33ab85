/* Sources that lie within another. */
#pragma once

#include "io/source.h"

#include <inttypes.h>

/* The start of any such source. It has the identity and the checksum of what holds it. */
static inline struct source source_within(const struct source *whole, const char *path,
                                          uint64_t size)
{
    return (struct source){.path = path,
                           .size = size,
                           .checksum = whole->checksum,
                           .outer = whole,
                           .device = whole->device,
                           .inode = whole->inode,
                           .withheld = whole->withheld};
}

static inline bool fail_cut_member(const struct source *member, uint64_t held, struct error *error)
{
    return fail(error, ERROR_DAMAGED, "%s holds %" PRIu64 " of %" PRIu64 " bytes; " COPY_AGAIN,
                member->path, held, member->size);
}

/* A region, read in place and guarded by its source's checksum. It may run past the end of that
 * source, and then reads there fail with "holds N of M bytes". */
struct source *slice_open(struct region region, const char *path, struct arena *arena,
                          struct error *error);
