#include "formats/pytorch/fetched_slots.h"

#define GROUP_SLOTS 64

struct group {
    uint64_t bits;
    uint64_t before; /* how many bits the earlier groups have set */
};

static size_t group_count(const struct fetched_slots *slots)
{
    return BUFFER_COUNT(&slots->groups, struct group);
}

void fetched_slots_add(struct fetched_slots *slots, uint64_t slot)
{
    size_t needed = slot / GROUP_SLOTS + 1;
    if (needed > group_count(slots))
        buffer_add_repeated(&slots->groups, 0,
                            (needed - group_count(slots)) * sizeof(struct group));
    if (slots->groups.failed)
        return;
    struct group *group = &BUFFER_ITEMS(&slots->groups, struct group)[slot / GROUP_SLOTS];
    group->bits |= (uint64_t)1 << slot % GROUP_SLOTS;
}

void fetched_slots_number(struct fetched_slots *slots)
{
    struct group *groups = BUFFER_ITEMS(&slots->groups, struct group);
    for (size_t i = 1; i < group_count(slots); i++)
        groups[i].before =
            groups[i - 1].before + (uint64_t)__builtin_popcountll(groups[i - 1].bits);
}

bool fetched_slots_find(const struct fetched_slots *slots, uint64_t slot, uint64_t *number)
{
    if (slot / GROUP_SLOTS >= group_count(slots))
        return false;
    struct group group = BUFFER_ITEMS(&slots->groups, struct group)[slot / GROUP_SLOTS];
    uint64_t bit = (uint64_t)1 << slot % GROUP_SLOTS;
    if (!(group.bits & bit))
        return false;
    *number = group.before + (uint64_t)__builtin_popcountll(group.bits & (bit - 1));
    return true;
}
