/* PyTorch's weight normalization keeps a direction v and a length g. Exporters multiply them out
 * into g * v / |v|, with a norm for each index on the one axis that g has. */
#include "analysis/match/steps.h"

#include "analysis/match/fold/fold.h"
#include "analysis/match/settle.h"

#include <float.h>

#define BLOCK 2048

static bool find_channels(const struct weight *direction, const struct weight *length,
                          struct channels *channels)
{
    struct channels choices[MOST_CHANNEL_CHOICES];
    channel_choices(direction, choices);
    *channels = (struct channels){.stride = 1, .count = 1};
    for (int axis = 0; length->rank == 1 && axis < direction->rank; axis++)
        if (direction->axes[axis] == length->axes[0])
            *channels = choices[axis];
    return channels->count == length->elements;
}

static bool add_squares(struct weight *direction, struct channels channels, struct real *sums)
{
    struct real reals[BLOCK];
    memset(sums, 0, channels.count * sizeof *sums);
    for (uint64_t first = 0; first < direction->elements; first += BLOCK) {
        size_t count = MIN(direction->elements - first, BLOCK);
        if (!weight_read(direction, first, count, reals))
            return false;
        for (size_t i = 0; i < count; i++)
            sums[channel_of(channels, first + i)].value += reals[i].value * reals[i].value;
    }
    return true;
}

static void pair_one(struct weight *direction, struct weight *length, struct model_side *to)
{
    struct workspace *work = to->work;
    struct scaling scaling = {.gamma = length, .constant = 1};
    AUTO(buffer_free) struct buffer room = {0};
    if (!weight_hold(length) || !find_channels(direction, length, &scaling.channels))
        return;
    struct real *sums = (void *)buffer_room(&room, length->elements * sizeof *sums);
    if (!workspace_buffer_ok(work, &room) || !add_squares(direction, scaling.channels, sums))
        return;
    struct weight squares = weight_computed(work, sums, length->elements);
    scaling.variance = &squares;
    scaling.variance_error =
        sqrt((double)direction->elements / (double)length->elements) * FLT_EPSILON / 2;
    struct part part = {
        .weight = direction, .elements = direction->elements, .scalings = {&scaling}};
    struct counterpart found;
    if (!index_find(&to->index, &part, &found))
        return;
    index_take(&to->index, found.entry);
    struct finding finding = finding_of(&found.pairing, 1, direction);
    finding.verdict = MAX(finding.verdict, VERDICT_FOLDED);
    finding.fold = workspace_printf(work, "with %s", length->path.data);
    settle_pairings(finding, &found.pairing, 1);
    struct finding merged = {.verdict = VERDICT_FOLDED,
                             .fold = workspace_printf(work, "into %s", direction->path.data)};
    settle(length, merged, &found.pairing.b.weight, 1);
}

void pair_weight_norms(struct model_side *from, struct model_side *to)
{
    for (size_t i = 0; i < from->count && workspace_spend(from->work, 1); i++) {
        struct weight *direction = &from->weights[i];
        if (!direction->hints.length_path || !may_be_kernel(direction, to))
            continue;
        struct weight *length = side_find(from, span_of(direction->hints.length_path));
        if (length && length->elements && weight_is_open(length))
            pair_one(direction, length, to);
    }
}
