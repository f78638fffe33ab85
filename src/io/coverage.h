/* Verifies a checksum from the reads that happen anyway, in whatever order they come. */
#pragma once

#include "base/span.h"

#define COVERAGE_RANGES 48

/* Starts zeroed. Any thread may use it. */
struct coverage {
    uint32_t crc;    /* the shares of every byte within the ranges */
    uint32_t count;  /* of ranges */
    bool scattered;  /* there were too many ranges to follow */
    uint64_t served; /* no fewer than the distinct bytes that were read */
    struct {
        uint64_t start;
        uint64_t end;
    } ranges[COVERAGE_RANGES]; /* ascending, with gaps between them */
};

enum coverage_state {
    COVERAGE_PARTIAL, /* some byte has not been read yet */
    COVERAGE_WHOLE,   /* every byte has, and `*crc` is their checksum */
    COVERAGE_UNSURE,  /* every byte may have, so the caller has to verify by reading them all */
};

/* Notes that `size` bytes at `offset`, of `total`, were read. */
enum coverage_state coverage_add(struct coverage *coverage, uint64_t total, uint64_t offset,
                                 const char *bytes, size_t size, uint32_t *crc);
