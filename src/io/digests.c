#include "io/digests.h"

#include <search.h>

#define GROUP_BLOCKS 64

struct group {
    uint64_t number;
    uint64_t known; /* a bit for each block */
    uint32_t crcs[GROUP_BLOCKS];
};

static int number_order(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct group *group_of(const struct digests *digests, uint64_t block)
{
    struct group **found = tfind(&(uint64_t){block / GROUP_BLOCKS}, &digests->groups, number_order);
    return found ? *found : NULL;
}

void digests_free(struct digests *digests)
{
    tdestroy(digests->groups, free);
}

void digests_add(struct digests *digests, uint64_t block, uint32_t crc)
{
    struct group *group = group_of(digests, block);
    if (!group) {
        if (!(group = calloc(1, sizeof *group)))
            return;
        group->number = block / GROUP_BLOCKS;
        if (!tsearch(group, &digests->groups, number_order)) {
            free(group);
            return;
        }
    }
    group->known |= (uint64_t)1 << block % GROUP_BLOCKS;
    group->crcs[block % GROUP_BLOCKS] = crc;
}

bool digests_find(const struct digests *digests, uint64_t block, uint32_t *crc)
{
    const struct group *group = group_of(digests, block);
    if (group)
        *crc = group->crcs[block % GROUP_BLOCKS];
    return group && group->known >> block % GROUP_BLOCKS & 1;
}
