#include "io/read_ahead.h"

#include "base/thread.h"

#define RANGES 8
#define MOST_AHEAD (512 * KIB)
#define LONGEST_GAP (16 * KIB) /* that still counts as going straight on */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t use_count;
static struct range {
    const void *file;
    uint64_t offset;
    size_t size;
    char *bytes;
    uint64_t last_use;
} ranges[RANGES];

size_t read_ahead_copy(const void *file, uint64_t offset, void *out, size_t size)
{
    HOLD(&lock);
    for (struct range *range = ranges; range < ranges + RANGES; range++) {
        uint64_t within = offset - range->offset;
        if (range->file == file && within < range->size) {
            size = MIN(size, range->size - within);
            memcpy(out, range->bytes + within, size);
            range->last_use = ++use_count;
            return size;
        }
    }
    return 0;
}

size_t read_ahead_advice(const void *file, uint64_t offset)
{
    HOLD(&lock);
    size_t advice = 0;
    for (const struct range *range = ranges; range < ranges + RANGES; range++)
        if (range->file == file && offset - (range->offset + range->size) <= LONGEST_GAP)
            advice = MAX(advice, MIN(2 * range->size, MOST_AHEAD));
    return advice;
}

void read_ahead_keep(const void *file, uint64_t offset, char *bytes, size_t size)
{
    HOLD(&lock);
    struct range *oldest = ranges;
    for (struct range *range = ranges; range < ranges + RANGES; range++)
        if (range->last_use < oldest->last_use)
            oldest = range;
    free(oldest->bytes);
    *oldest = (struct range){file, offset, size, bytes, ++use_count};
}

void read_ahead_forget(const void *file)
{
    HOLD(&lock);
    for (struct range *range = ranges; range < ranges + RANGES; range++) {
        if (range->file == file) {
            free(range->bytes);
            *range = (struct range){0};
        }
    }
}
