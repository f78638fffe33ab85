/* A weight that is a stack of any number of others, as the experts of a mixture are. Each block on
 * its first axis is one whole weight of the other model, or two side by side. */
#include "analysis/match/steps.h"

#include "analysis/match/search/slices.h"
#include "analysis/match/settle.h"

#include <inttypes.h>

#define FEWEST_BLOCKS 5 /* fewer are among the cuts */
#define FEWEST_ELEMENTS 4
#define MOST_LOST_AT_START 3

static bool find_part(struct model_side *to, struct part part, struct buffer *pairings)
{
    struct counterpart found;
    if (!index_find(&to->index, &part, &found))
        return false;
    index_take(&to->index, found.entry);
    BUFFER_PUSH(pairings, found.pairing);
    return true;
}

/* Takes NULL. */
static bool find_in_expert(struct weight *expert, struct part part, struct buffer *pairings)
{
    if (!expert || !weight_is_open(expert))
        return false;
    struct pairing pairing = {.a = part, .b = whole_part(expert)};
    if (!pairing_find_layout(&pairing, (struct channel_counts){0}))
        return false;
    BUFFER_PUSH(pairings, pairing);
    return true;
}

/* Axis 0 stands for whole blocks, and any other for their halves along it. Returns how many parts
 * are nowhere. */
static uint64_t find_blocks(struct weight *stack, int axis, struct model_side *to,
                            struct buffer *pairings)
{
    uint64_t count = stack->dims[0];
    struct cut_axis cut = {
        .weight = stack, .axis = axis, .blocks = axis ? count : 1, .length = stack->dims[axis]};
    cut.across = stack->elements / cut.blocks / cut.length;
    uint64_t parts = axis ? 2 : count;
    uint64_t length = cut.length / parts;
    uint64_t lost = 0;
    if (cut.length % parts || length * cut.across < FEWEST_ELEMENTS)
        return 0;
    for (uint64_t n = 0; n < cut.blocks * parts; n++) {
        if (!workspace_spend(to->work, 1) || (lost == MOST_LOST_AT_START && !pairings->size))
            return cut.blocks * parts;
        struct part part = slice_of(&cut, n / parts, n % parts * length, length);
        struct weight *expert = !axis && stack->experts ? stack->experts[n] : NULL;
        if (!find_in_expert(expert, part, pairings))
            lost += !find_part(to, part, pairings);
    }
    return lost;
}

/* The weights of A in a stack of B each have a finding of their own. */
static void settle_stack(struct weight *stack, const struct pairing *pairings, size_t count,
                         uint64_t lost)
{
    size_t each = stack->is_in_b ? 1 : count;
    for (size_t i = 0; i < count; i += each) {
        struct finding finding = finding_of(&pairings[i], each, stack);
        finding.how |= HOW_SPLIT;
        if (lost && !stack->is_in_b) {
            finding.verdict = VERDICT_DIFFERS;
            finding.reason =
                workspace_printf(stack->work, "B has not got %" PRIu64 " of its %" PRIu64 " parts",
                                 lost, lost + count);
        }
        settle_pairings(finding, &pairings[i], each);
    }
}

void pair_stacks(struct model_side *from, struct model_side *to)
{
    AUTO(buffer_free) struct buffer pairings = {0};
    for (struct weight *stack = from->weights; stack < from->weights + from->count; stack++) {
        if (!stack->is_weight || stack->rank < 2 || stack->dims[0] < FEWEST_BLOCKS)
            continue;
        for (int axis = 0; axis < stack->rank && weight_is_open(stack); axis++) {
            pairings.size = 0;
            uint64_t lost = find_blocks(stack, axis, to, &pairings);
            size_t count = BUFFER_COUNT(&pairings, struct pairing);
            if (count > lost && workspace_buffer_ok(to->work, &pairings))
                settle_stack(stack, BUFFER_ITEMS(&pairings, struct pairing), count, lost);
        }
    }
}
