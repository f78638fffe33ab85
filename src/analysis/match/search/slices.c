#include "analysis/match/search/slices.h"

#include "base/limits.h"
#include "base/sizes.h"

#define MOST_BLOCKS 4
#define MOST_EQUAL_PARTS 8

/* Fewer elements than these would turn up somewhere by chance. */
#define FEWEST_ELEMENTS 2
#define FEWEST_BYTE_ELEMENTS 8

bool next_cut_axis(struct cut_axis *cut)
{
    const struct weight *weight = cut->weight;
    if (!cut->blocks) {
        cut->blocks = 1;
    } else if (cut->axis + 1 == weight->rank && cut->blocks == 1 &&
               weight->dims[0] <= MOST_BLOCKS) {
        cut->blocks = weight->dims[0];
        cut->axis = 1;
    } else {
        cut->axis++;
    }
    if (cut->axis >= weight->rank)
        return false;
    cut->length = weight->dims[cut->axis];
    cut->across = weight->elements / cut->blocks / cut->length;
    return true;
}

struct part slice_of(const struct cut_axis *cut, uint64_t block, uint64_t start, uint64_t length)
{
    struct weight *weight = cut->weight;
    uint64_t stride = 1;
    for (int axis = cut->axis + 1; axis < weight->rank; axis++)
        stride *= weight->dims[axis];
    uint64_t offset = block * (weight->elements / cut->blocks) + start * stride;
    return (struct part){.weight = weight,
                         .elements = length * cut->across,
                         .offset = offset,
                         .length = length,
                         .axis = cut->axis,
                         .is_in_block = cut->blocks > 1};
}

size_t open_sizes(const struct model_side *side, struct buffer *sizes)
{
    for (struct weight *weight = side->weights; weight < side->weights + side->count; weight++)
        if (weight_is_open(weight) && weight->is_weight && !weight->is_close &&
            weight->elements >= FEWEST_ELEMENTS)
            BUFFER_PUSH(sizes, weight->elements);
    workspace_buffer_ok(side->work, sizes);
    return sort_distinct(sizes);
}

/* Adds slices one after another from the start of the axis, and one that ends with it. */
static void add_slices(struct part_index *index, const struct cut_axis *cut, uint64_t length)
{
    bool is_bytes = weight_element_size(cut->weight) == 1;
    if (length * cut->across < (is_bytes ? FEWEST_BYTE_ELEMENTS : FEWEST_ELEMENTS))
        return;
    for (uint64_t block = 0; block < cut->blocks; block++)
        for (uint64_t start = 0; start < cut->length; start += length)
            index_add(index, slice_of(cut, block, MIN(start, cut->length - length), length));
}

static void add_wanted_slices(struct part_index *index, const struct cut_axis *cut,
                              const struct buffer *sizes)
{
    for (size_t i = 0; i < BUFFER_COUNT(sizes, uint64_t); i++) {
        uint64_t size = BUFFER_ITEMS(sizes, uint64_t)[i];
        uint64_t length = size / cut->across;
        if (size % cut->across == 0 && length < cut->length &&
            cut->length / length * cut->blocks <= LIMIT_MATCH_PARTS)
            add_slices(index, cut, length);
    }
    for (uint64_t parts = 2; parts <= MOST_EQUAL_PARTS; parts++) {
        uint64_t size = cut->length / parts * cut->across;
        if (cut->length % parts || has_size(sizes, size))
            continue;
        bool is_wanted = false;
        for (size_t i = 0; i < COUNT_OF(EQUAL_CUTS); i++)
            is_wanted |=
                has_size(sizes, size * EQUAL_CUTS[i]) || has_size(sizes, size * EQUAL_CUTS[i] * 2);
        if (is_wanted)
            add_slices(index, cut, cut->length / parts);
    }
}

void index_slices(struct part_index *index, const struct model_side *from,
                  const struct model_side *to)
{
    AUTO(buffer_free) struct buffer sizes = {0};
    size_t size_count = open_sizes(from, &sizes);
    for (size_t i = 0; size_count && i < to->count; i++) {
        struct weight *weight = &to->weights[i];
        bool may_have_more = weight_is_open(weight) || weight->finding.how & HOW_SPLIT;
        for (struct cut_axis cut = {.weight = weight}; may_have_more && next_cut_axis(&cut);)
            add_wanted_slices(index, &cut, &sizes);
        if (BUFFER_COUNT(&index->entries, struct index_entry) >= LIMIT_MATCH_SLICES) {
            to->work->stopped_early = true;
            break;
        }
        if (!workspace_spend(to->work, 1 + size_count / 8))
            break;
    }
    index->flattened = to->index.flattened;
    index_finish(index, to->work);
}
