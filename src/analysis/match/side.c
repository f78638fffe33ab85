#include "analysis/match/side.h"

#include "analysis/match/sizes.h"
#include "model/inner_weights.h"
#include "model/names/labels.h"

#define FEWEST_FLATTENED_CHANNELS 4 /* fewer are more likely the width of a window */

static bool holds_numbers(const struct tensor *tensor)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    return dtype_is_real_number(dtype) || dtype->kind == KIND_BOOL || dtype->kind == KIND_COMPLEX;
}

static void note_channel_counts(struct model_side *side)
{
    struct buffer counts = {0};
    for (size_t i = 0; i < side->count; i++) {
        const struct weight *weight = &side->weights[i];
        if (weight->rank < 2 || weight->tensor->shape.rank < 3)
            continue;
        uint64_t channels = MAX(weight->dims[0], weight->dims[weight->rank - 1]);
        if (channels >= FEWEST_FLATTENED_CHANNELS)
            BUFFER_PUSH(&counts, channels);
    }
    size_t count = sort_distinct(&counts);
    side->index.flattened.counts = workspace_adopt(side->work, &counts);
    if (side->index.flattened.counts)
        side->index.flattened.count = count;
}

static void add_weight(struct model_side *side, struct tensor_path entry, enum role role,
                       bool is_inner)
{
    struct weight *weight = &side->weights[side->count++];
    weight_init(weight, side->work, entry.tensor, entry.path);
    weight->is_weight = role == ROLE_WEIGHT;
    weight->hints = weight_hints_of(&side->hints, entry, is_inner);
    if (!weight->fault)
        index_add(&side->index, whole_part(weight));
}

static void add_if_wanted(struct model_side *side, struct tensor_path entry, enum role role)
{
    if (role != ROLE_WEIGHT) {
        if (side->is_b && role == ROLE_OTHER && holds_numbers(entry.tensor))
            add_weight(side, entry, role, false);
    } else if (!side->is_b && only_training_uses(entry)) {
        side->bookkeeping++;
    } else if (holds_numbers(entry.tensor) || entry.tensor->fault) {
        add_weight(side, entry, role, false);
    } else {
        side->passed_over++;
    }
}

bool side_load(struct model_side *side, struct workspace *work, const struct model *model,
               bool is_b)
{
    struct error error;
    *side = (struct model_side){.work = work, .is_b = is_b};
    const struct tensor_label *labels = model_labels(model, &error);
    if (!labels)
        return workspace_fail(work, &error);
    const struct tensor_paths *paths = by_name_paths(model, &error);
    if (!paths)
        return workspace_fail(work, &error);
    const struct tensor_paths *inner = inner_weights(model, &error);
    if (!inner)
        return workspace_fail(work, &error);
    if (!model_hints_load(&side->hints, work, model))
        return false;

    side->weights = WORKSPACE_NEW(work, struct weight, paths->count + inner->count);
    size_t next_inner = 0;
    for (size_t i = 0; i < paths->count && workspace_spend(work, 1); i++) {
        struct tensor_path entry = paths->sorted[i];
        while (next_inner < inner->count &&
               span_compare(inner->sorted[next_inner].path, entry.path) < 0)
            add_weight(side, inner->sorted[next_inner++], ROLE_WEIGHT, true);
        add_if_wanted(side, entry, labels[tensor_number(entry.tensor)].role);
    }
    while (next_inner < inner->count && workspace_spend(work, 1))
        add_weight(side, inner->sorted[next_inner++], ROLE_WEIGHT, true);
    index_finish(&side->index, work);
    note_channel_counts(side);
    return !work->failed;
}

void side_free(struct model_side *side)
{
    index_free(&side->index);
    model_hints_free(&side->hints);
}

bool side_has_open(const struct model_side *side)
{
    for (size_t i = 0; i < side->count; i++)
        if (side->weights[i].is_weight && weight_is_open(&side->weights[i]))
            return true;
    return false;
}

static int by_path(const void *path, const void *weight)
{
    return span_compare(*(const struct span *)path, ((const struct weight *)weight)->path);
}

struct weight *side_find(const struct model_side *side, struct span path)
{
    return bsearch(&path, side->weights, side->count, sizeof *side->weights, by_path);
}
