#include "io/coverage.h"

#include "base/crc32c.h"
#include "base/thread.h"

#include <string.h>

/* Held only for bookkeeping, unless reads overlap, so one serves all. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static uint32_t share_of(const char *bytes, uint64_t start, uint64_t end, uint64_t total)
{
    return crc32c_share(crc32c(0, bytes, end - start), total - end);
}

static void add_range(struct coverage *coverage, uint64_t total, uint64_t start, uint64_t end,
                      const char *bytes)
{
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
            coverage->crc ^= share_of(bytes + (from - start), from, to, total);
            coverage->served -= to - from;
        }
        merged_start = MIN(merged_start, coverage->ranges[past].start);
        merged_end = MAX(merged_end, coverage->ranges[past].end);
    }
    if (past == first && coverage->count == COVERAGE_RANGES) {
        coverage->scattered = true;
        return;
    }
    memmove(&coverage->ranges[first + 1], coverage->ranges + past,
            (coverage->count - past) * sizeof coverage->ranges[0]);
    coverage->count = coverage->count + 1 - (past - first);
    coverage->ranges[first].start = merged_start;
    coverage->ranges[first].end = merged_end;
}

enum coverage_state coverage_add(struct coverage *coverage, uint64_t total, uint64_t offset,
                                 const char *bytes, size_t size, uint32_t *crc)
{
    uint32_t share = share_of(bytes, offset, offset + size, total);
    HOLD(&lock);
    coverage->crc ^= share;
    coverage->served += size;
    if (!coverage->scattered)
        add_range(coverage, total, offset, offset + size, bytes);
    *crc = coverage->crc;
    if (coverage->served < total)
        return COVERAGE_PARTIAL;
    return coverage->scattered ? COVERAGE_UNSURE : COVERAGE_WHOLE;
}
