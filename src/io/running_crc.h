/* Works out a CRC from the reads that happen anyway, in whatever order they come and from any
 * thread. A CRC is linear, so each range has a share in the whole, and the shares add up. */
#pragma once

#include "io/source.h"

#include <pthread.h>

#define RUNNING_CRC_RANGES 64

struct crc_kind {
    crc_extender *extend;
    /* A part's share in the checksum of a whole in which `following` bytes come after it. */
    uint32_t (*share)(uint32_t crc, uint64_t following);
};

extern const struct crc_kind crc32_kind, crc32c_kind;

/* What has been read of the whole. */
struct coverage {
    uint32_t crc;      /* the shares of every byte within the ranges */
    uint32_t count;    /* of ranges */
    uint64_t covered;  /* the bytes within the ranges */
    uint64_t left_out; /* the bytes of reads that would have made too many ranges */
    struct {
        uint64_t start;
        uint64_t end;
    } ranges[RUNNING_CRC_RANGES]; /* ascending, with gaps between them */
};

struct running_crc {
    const struct crc_kind *kind;
    uint64_t total; /* the bytes that the checksum covers */
    pthread_mutex_t lock;
    struct coverage coverage;
};

struct crc_progress {
    uint64_t surely_unread; /* at 0, every byte may have been read */
    bool is_whole;          /* every byte has been read and followed */
    uint32_t crc;           /* of the whole, if is_whole is set */
};

void running_crc_start(struct running_crc *running, const struct crc_kind *kind, uint64_t total);

/* Takes in `size` bytes that were read at `offset`. */
struct crc_progress running_crc_add(struct running_crc *running, uint64_t offset, const char *bytes,
                                    size_t size);

/* Gives the checksum of the whole, which is that source. It reads only what it has not followed. */
bool running_crc_finish(struct running_crc *running, const struct source *source, uint32_t *crc,
                        struct error *error);
