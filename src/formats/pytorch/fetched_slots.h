/* The slots of a pickle's memo that it ever fetches. A pickler puts nearly every value in a slot,
 * and comes back to few; the others need no room. */
#pragma once

#include "base/buffer.h"

/* Starts zeroed. As a buffer does, it remembers running out of memory. */
struct fetched_slots {
    struct buffer groups;
};

void fetched_slots_add(struct fetched_slots *slots, uint64_t slot);

/* Once all have been added. */
void fetched_slots_number(struct fetched_slots *slots);

/* Whether the slot is among them, and if so how many come before it. */
bool fetched_slots_find(const struct fetched_slots *slots, uint64_t slot, uint64_t *number);
