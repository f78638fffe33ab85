#include "archive/inflated_blocks.h"

#include "archive/seek_points.h"

#define FIRST_BLOCK_SIZE (4 * KIB) /* opening an npz reads the header of every member */
#define BLOCK_SIZE (256 * KIB)
#define BLOCKS_KEPT 64 /* with 85 KiB of state for each, these come to 21 MiB */

static struct block_group inflated_blocks;

struct inflation {
    const struct deflate_stream *stream;
    const struct inflater *before; /* NULL at the start of the stream */
    uint64_t cost;
};

static size_t size_of_block(uint64_t number)
{
    return number ? BLOCK_SIZE : FIRST_BLOCK_SIZE;
}

static bool inflate_block(void *context, struct block *block, struct error *error)
{
    struct inflation *inflation = context;
    size_t size = size_of_block(block->number);
    struct inflated_block *content = (void *)buffer_room(&block->bytes, sizeof *content + size);
    if (!content)
        return fail_memory(error);
    if (inflation->before)
        content->after = *inflation->before;
    else
        inflater_start(&content->after, inflation->stream);
    char *bytes = (char *)(content + 1);
    if (!inflater_run(&content->after, inflation->stream, bytes, &size, error))
        return false;
    content->start = block->number ? FIRST_BLOCK_SIZE + (block->number - 1) * BLOCK_SIZE : 0;
    content->bytes = (struct span){.data = bytes, .size = size};
    seek_point_offer(inflation->stream, block->number + 1, &content->after);
    inflation->cost += size;
    return true;
}

/* Gets a later block than `from`, which may be NULL, and no later one than `wanted`. */
static struct block *step_towards(struct inflation *inflation, const struct block *from,
                                  uint64_t wanted, struct error *error)
{
    AUTO(free_pointer) struct inflater *point = malloc(sizeof *point);
    if (!point) {
        (void)fail_memory(error);
        return NULL;
    }
    uint64_t next = from ? from->number + 1 : 0;
    uint64_t point_number = seek_point_between(inflation->stream, next, wanted, point);
    inflation->before = from ? &inflated_content(from)->after : NULL;
    if (point_number) {
        next = point_number;
        inflation->before = point;
    }
    struct block_request request = {.group = &inflated_blocks,
                                    .working_set.blocks = BLOCKS_KEPT,
                                    .owner = inflation->stream,
                                    .number = next,
                                    .size = sizeof(struct inflated_block) + size_of_block(next)};
    return block_get(&request, inflate_block, inflation, error);
}

static uint64_t nearness(const struct block *block, uint64_t wanted)
{
    return block->number <= wanted ? block->number + 1 : 0;
}

static bool ends_search(const struct block *block, uint64_t wanted)
{
    return block->number == wanted || inflated_content(block)->after.end != STREAM_GOES_ON;
}

struct block *inflated_block_at(const struct deflate_stream *stream, uint64_t offset,
                                uint64_t *cost, struct error *error)
{
    uint64_t wanted = offset < FIRST_BLOCK_SIZE ? 0 : 1 + (offset - FIRST_BLOCK_SIZE) / BLOCK_SIZE;
    struct inflation inflation = {.stream = stream};
    struct block *block = block_choose(&inflated_blocks, stream, nearness, wanted);
    while (!block || !ends_search(block, wanted)) {
        AUTO(block_release) struct block *from = block;
        block = step_towards(&inflation, from, wanted, error);
        if (!block)
            return NULL;
    }
    *cost += inflation.cost;
    return block;
}

void inflated_blocks_forget(const struct deflate_stream *stream)
{
    blocks_forget(&inflated_blocks, stream);
    seek_points_forget(stream);
}
