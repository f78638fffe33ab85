#include "analysis/match/side.h"

#include "model/inner_weights.h"
#include "model/names/labels.h"

#define MASK_BLOCK 1024

static bool holds_numbers(const struct tensor *tensor)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    return dtype_is_real_number(dtype) || dtype->kind == KIND_BOOL || dtype->kind == KIND_COMPLEX;
}

/* A mask or a first state, which a converter may make anew. It is an operand by its values. */
static bool is_mask(const struct model_side *side, struct weight *weight)
{
    struct real reals[MASK_BLOCK];
    if (!model_holds_constants(side->model) || weight->hints.use.kind ||
        (weight->hints.site.has_given_name && weight->tensor->shape.rank) || weight->fault ||
        weight->tensor->undecoded || side->hints.wiring->node_count < 2)
        return false;
    for (uint64_t first = 0; first < weight->elements; first += MASK_BLOCK) {
        size_t count = MIN(weight->elements - first, MASK_BLOCK);
        if (!weight_read(weight, first, count, reals))
            return false;
        for (size_t i = 0; i < count; i++)
            if (reals[i].value != 0 && reals[i].value != 1 && !(reals[i].value <= MASKED))
                return false;
    }
    return true;
}

static void add_weight(struct model_side *side, struct tensor_path entry, enum role role)
{
    struct weight *weight = &side->weights[side->count++];
    struct weight_hints hints = weight_hints_of(&side->hints, entry);
    const struct tensor *unpacked = model_unpacked(side->model, entry.tensor);
    if (unpacked) {
        hints.use.axes = (struct axes)AXES(AXIS_OUT, AXIS_IN);
        hints.has_outputs_first = true;
    }
    weight_init(weight, side->work, unpacked ? unpacked : entry.tensor, entry.path, hints);
    weight->is_weight =
        role == ROLE_WEIGHT && hints.use.kind != USE_OPERAND && !is_mask(side, weight);
    weight->is_in_b = side->is_b;
    weight->is_opaque = !unpacked && (entry.tensor->undecoded || hints.site.is_rearranged);
    if (!weight->is_weight && !side->is_b)
        side->count--;
    else if (!weight->fault)
        index_add(&side->index, whole_part(weight));
}

static void add_if_wanted(struct model_side *side, struct tensor_path entry, enum role role)
{
    if (role != ROLE_WEIGHT ||
        use_of(side->hints.wiring->uses, entry.tensor)->kind == USE_OPERAND) {
        if (side->is_b && (role == ROLE_OTHER || role == ROLE_WEIGHT) &&
            holds_numbers(entry.tensor))
            add_weight(side, entry, role);
    } else if (!side->is_b && only_training_uses(entry)) {
        side->bookkeeping++;
    } else if (holds_numbers(entry.tensor) || entry.tensor->fault) {
        add_weight(side, entry, role);
    } else {
        side->passed_over++;
    }
}

bool side_load(struct model_side *side, struct workspace *work, const struct model *model,
               bool is_b)
{
    struct error error;
    *side = (struct model_side){.work = work, .model = model, .is_b = is_b};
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
            add_if_wanted(side, inner->sorted[next_inner++], ROLE_WEIGHT);
        add_if_wanted(side, entry, labels[tensor_number(entry.tensor)].role);
    }
    while (next_inner < inner->count && workspace_spend(work, 1))
        add_if_wanted(side, inner->sorted[next_inner++], ROLE_WEIGHT);
    index_finish(&side->index, work);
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
