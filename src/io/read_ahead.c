#include "io/read_ahead.h"

#include "io/block_cache.h"

#define RANGES 8
#define MOST_AHEAD (512 * KIB)
#define LONGEST_GAP (16 * KIB) /* that still counts as going straight on */

/* The number of each block is its offset in the file. */
static struct block_group ranges;

static uint64_t bytes_from(const struct block *range, uint64_t offset)
{
    uint64_t within = offset - range->number;
    return within < range->bytes.size ? range->bytes.size - within : 0;
}

size_t read_ahead_copy(const void *file, uint64_t offset, void *out, size_t size)
{
    AUTO(block_release) struct block *range = block_choose(&ranges, file, bytes_from, offset);
    if (!range)
        return 0;
    size = MIN(size, bytes_from(range, offset));
    memcpy(out, range->bytes.data + (offset - range->number), size);
    return size;
}

static uint64_t size_if_just_before(const struct block *range, uint64_t offset)
{
    uint64_t gap = offset - (range->number + range->bytes.size);
    return gap <= LONGEST_GAP ? range->bytes.size : 0;
}

size_t read_ahead_advice(const void *file, uint64_t offset)
{
    AUTO(block_release)
    struct block *before = block_choose(&ranges, file, size_if_just_before, offset);
    return before ? MIN(2 * before->bytes.size, MOST_AHEAD) : 0;
}

void read_ahead_keep(const void *file, uint64_t offset, struct buffer *bytes)
{
    struct block_request request = {.group = &ranges,
                                    .working_set.blocks = RANGES,
                                    .owner = file,
                                    .number = offset,
                                    .size = bytes->size};
    block_add(&request, bytes);
}

void read_ahead_forget(const void *file)
{
    blocks_forget(&ranges, file);
}
