#include "model/coverage.h"

#include "base/crc32c.h"
#include "base/interrupt.h"
#include "base/thread.h"

#include <string.h>

/* Held only for bookkeeping, unless reads overlap, so one serves all. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t settled = PTHREAD_COND_INITIALIZER;

/* Another thread's share is a matter of microseconds, unless that thread is waiting for this one.
 */
#define PATIENCE_SECONDS 0.2
#define SMALLEST_POSTPONED (16 * KIB)

struct debt {
    struct coverage *coverage;
    struct span bytes;
    uint64_t following;
};

static _Thread_local struct span stable_bytes;
static _Thread_local struct debt own_debt;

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

static void pay_own_debt(void)
{
    struct debt debt = own_debt;
    if (!debt.coverage)
        return;
    own_debt.coverage = NULL;
    uint32_t share = crc32c_share(crc32c(0, debt.bytes.data, debt.bytes.size), debt.following);
    HOLD(&lock);
    debt.coverage->crc ^= share;
    if (--debt.coverage->owed == 0)
        pthread_cond_broadcast(&settled);
}

void coverage_postpone_within(struct span stable)
{
    stable_bytes = stable;
}

void coverage_catch_up(void)
{
    stable_bytes = (struct span){0};
    pay_own_debt();
}

/* Returns whether every byte may have been read now. */
static bool note_read(struct coverage *coverage, uint64_t total, uint64_t offset, const char *bytes,
                      size_t size)
{
    HOLD(&lock);
    coverage->owed++;
    coverage->served += size;
    if (!coverage->scattered)
        add_range(coverage, total, offset, offset + size, bytes);
    return coverage->served >= total;
}

enum coverage_state coverage_add(struct coverage *coverage, uint64_t total, uint64_t offset,
                                 const char *bytes, size_t size, uint32_t *crc)
{
    pay_own_debt();
    bool may_be_whole = note_read(coverage, total, offset, bytes, size);
    own_debt = (struct debt){coverage, {bytes, size}, total - offset - size};
    bool is_stable =
        range_fits((uintptr_t)bytes - (uintptr_t)stable_bytes.data, size, stable_bytes.size);
    if (may_be_whole || !is_stable || size < SMALLEST_POSTPONED)
        pay_own_debt();
    if (!may_be_whole)
        return COVERAGE_PARTIAL;

    HOLD(&lock);
    for (double until = seconds_now() + PATIENCE_SECONDS; coverage->owed && seconds_now() < until;)
        condition_wait_for(&settled, &lock, PATIENCE_SECONDS);
    *crc = coverage->crc;
    return coverage->scattered || coverage->owed ? COVERAGE_UNSURE : COVERAGE_WHOLE;
}
