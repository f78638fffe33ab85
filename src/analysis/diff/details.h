/* The single changes to a signature, and whether its callers survive each. */
#pragma once

#include "analysis/diff/change.h"
#include "base/arena.h"

struct detail {
    const char *side; /* one stable word, such as "input", "computation" or "layer" */
    struct span name;
    const char *change; /* one stable word */
    bool is_breaking;
    const char *message; /* for people; it goes on from the side and the name */
};

/* Set the last two and zero the rest. */
struct details {
    struct buffer items;
    struct buffer message; /* of the next one */
    struct arena *arena;
    struct error *error;
};

static inline void details_free(struct details *details)
{
    buffer_free(&details->items);
    buffer_free(&details->message);
}

/* Takes the message that has been written. A failure is left in the items. */
static inline void details_add(struct details *details, struct detail detail)
{
    detail.message = arena_copy(details->arena, buffer_span(&details->message), details->error);
    details->items.failed |= !detail.message || details->message.failed;
    details->message.size = 0;
    BUFFER_PUSH(&details->items, detail);
}
