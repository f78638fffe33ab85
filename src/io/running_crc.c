#include "io/running_crc.h"

#include "base/crc32c.h"
#include "base/thread.h"

#include <isa-l/crc.h>
#include <zlib.h>

static uint32_t extend_crc32(uint32_t crc, const void *data, size_t size)
{
    return crc32_gzip_refl(crc, data, size);
}

static uint32_t share_of_crc32(uint32_t crc, uint64_t following)
{
    return (uint32_t)crc32_combine(crc, 0, (z_off_t)following);
}

const struct crc_kind crc32_kind = {.extend = extend_crc32, .share = share_of_crc32};
const struct crc_kind crc32c_kind = {.extend = crc32c, .share = crc32c_share};

void running_crc_start(struct running_crc *running, const struct crc_kind *kind, uint64_t total)
{
    *running =
        (struct running_crc){.kind = kind, .total = total, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static uint32_t share_of(const struct running_crc *running, const char *bytes, uint64_t start,
                         uint64_t end)
{
    uint32_t crc = running->kind->extend(0, bytes, end - start);
    return running->kind->share(crc, running->total - end);
}

/* Returns false if there is no room for another range. */
static bool add_range(struct running_crc *running, uint64_t start, uint64_t end, const char *bytes)
{
    struct coverage *coverage = &running->coverage;
    uint32_t first = 0;
    while (first < coverage->count && coverage->ranges[first].end < start)
        first++;
    uint64_t merged_start = start;
    uint64_t merged_end = end;
    uint32_t past = first;
    for (; past < coverage->count && coverage->ranges[past].start <= end; past++) {
        /* Bytes that were counted before cancel out of this read's share. */
        uint64_t from = MAX(coverage->ranges[past].start, start);
        uint64_t to = MIN(coverage->ranges[past].end, end);
        if (from < to) {
            coverage->crc ^= share_of(running, bytes + (from - start), from, to);
            coverage->covered -= to - from;
        }
        merged_start = MIN(merged_start, coverage->ranges[past].start);
        merged_end = MAX(merged_end, coverage->ranges[past].end);
    }
    if (past == first && coverage->count == RUNNING_CRC_RANGES)
        return false;
    memmove(&coverage->ranges[first + 1], coverage->ranges + past,
            (coverage->count - past) * sizeof coverage->ranges[0]);
    coverage->count = coverage->count + 1 - (past - first);
    coverage->ranges[first].start = merged_start;
    coverage->ranges[first].end = merged_end;
    return true;
}

struct crc_progress running_crc_add(struct running_crc *running, uint64_t offset, const char *bytes,
                                    size_t size)
{
    struct coverage *coverage = &running->coverage;
    uint32_t share = share_of(running, bytes, offset, offset + size);
    HOLD(&running->lock);
    if (add_range(running, offset, offset + size, bytes)) {
        coverage->crc ^= share;
        coverage->covered += size;
    } else {
        coverage->left_out += size;
    }
    uint64_t uncovered = running->total - coverage->covered;
    return (struct crc_progress){.surely_unread = uncovered - MIN(uncovered, coverage->left_out),
                                 .is_whole = !uncovered,
                                 .crc = coverage->crc};
}

static struct coverage coverage_now(struct running_crc *running)
{
    HOLD(&running->lock);
    return running->coverage;
}

bool running_crc_finish(struct running_crc *running, const struct source *source, uint32_t *crc,
                        struct error *error)
{
    struct coverage coverage = coverage_now(running);
    *crc = coverage.crc;
    for (uint32_t gap = 0; gap <= coverage.count; gap++) {
        uint64_t start = gap ? coverage.ranges[gap - 1].end : 0;
        uint64_t end = gap < coverage.count ? coverage.ranges[gap].start : running->total;
        uint32_t gap_crc = 0;
        if (!source_crc(source, running->kind->extend, start, end - start, &gap_crc, error))
            return false;
        *crc ^= running->kind->share(gap_crc, running->total - end);
    }
    return true;
}
