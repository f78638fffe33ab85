/* Checksums of the blocks of a file that have been read. After a touch they tell which blocks still
 * hold. Starts zeroed. One thread at a time may use it. */
#pragma once

#include "base/span.h"

#define DIGEST_BLOCK (16 * KIB)

struct digests {
    void *groups;
};

void digests_free(struct digests *digests);

/* A lack of memory only means that the block is not known. */
void digests_add(struct digests *digests, uint64_t block, uint32_t crc);

bool digests_find(const struct digests *digests, uint64_t block, uint32_t *crc);
