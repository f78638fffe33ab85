/* Each cutting is a strided view on a tensor's bytes, and so is read in the tiles that suit it. */
#include "derived/layout/rearranged.h"

#include "tensor/inner.h"
#include "tensor/strided.h"

#include <math.h>

struct tensor_source {
    struct source source;
    const struct tensor *tensor;
};

/* A view reads whole elements. */
static bool read_tensor(const struct source *source, uint64_t offset, void *out, size_t size,
                        struct error *error)
{
    const struct tensor *tensor = ((const struct tensor_source *)source)->tensor;
    return tensor_read_elements(tensor, offset / tensor->element_size, size / tensor->element_size,
                                out, VERIFY_NEVER, error);
}

static const struct tensor *view_of(struct tensor_list *list, const struct cutting *cutting,
                                    struct error *error)
{
    const struct tensor *tensor = cutting->tensor;
    struct tensor_source *bytes = ARENA_NEW(list->arena, struct tensor_source, 1, error);
    int64_t *dims = ARENA_NEW(list->arena, int64_t, (size_t)cutting->rank, error);
    if (!bytes || !dims)
        return NULL;
    *bytes = (struct tensor_source){.source = {.path = tensor_file(tensor),
                                               .size = tensor->elements * tensor->element_size,
                                               .read = read_tensor},
                                    .tensor = tensor};
    int64_t strides[COUNT_OF(cutting->axes)];
    uint64_t elements = 1;
    for (int axis = 0; axis < cutting->rank; axis++) {
        dims[axis] = cutting->axes[axis].length;
        strides[axis] = cutting->axes[axis].stride;
        elements *= (uint64_t)dims[axis];
    }
    struct tensor *view = inner_new(list, tensor, tensor->dtype, elements, error);
    if (!view)
        return NULL;
    view->shape = (struct shape){.dims = dims, .rank = cutting->rank};
    struct strided strided = {
        .array = whole_of(&bytes->source), .first = cutting->first, .strides = strides};
    if (!store_strided(list, view, strided, error))
        return NULL;
    return !view->fault || fail_with(error, view->fault) ? view : NULL;
}

struct piece {
    const struct tensor *view;
    bool is_zeroed;
};

struct joined {
    struct computation computation;
    const struct piece *pieces; /* one of each ingredient */
};

static bool compute_joined(const struct computation *computation, struct stretch stretch,
                           double *out)
{
    const struct joined *joined = (const struct joined *)computation;
    for (size_t i = 0; stretch.count; i++) {
        const struct tensor *view = joined->pieces[i].view;
        if (stretch.first >= view->elements) {
            stretch.first -= view->elements;
            continue;
        }
        struct stretch part = stretch;
        part.count = MIN(stretch.count, view->elements - stretch.first);
        if (!verify_beforehand(computation->ingredients.items[i], stretch.verification,
                               stretch.error) ||
            !stretch_read(part, view, out))
            return false;
        for (size_t n = 0; joined->pieces[i].is_zeroed && n < part.count; n++)
            out[n] = copysign(0, out[n]);
        out += part.count;
        stretch.first = 0;
        stretch.count -= part.count;
    }
    return true;
}

const struct computation *join_cuttings(struct tensor_list *list, const struct cutting *cuttings,
                                        size_t count, struct error *error)
{
    struct joined *joined = ARENA_NEW(list->arena, struct joined, 1, error);
    const struct tensor **tensors = ARENA_NEW(list->arena, const struct tensor *, count, error);
    struct piece *pieces = ARENA_NEW(list->arena, struct piece, count, error);
    if (!joined || !tensors || !pieces)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        tensors[i] = cuttings[i].tensor;
        pieces[i].view = view_of(list, &cuttings[i], error);
        pieces[i].is_zeroed = cuttings[i].is_zeroed;
        if (!pieces[i].view)
            return NULL;
    }
    *joined = (struct joined){.computation = {.ingredients = {.items = tensors, .count = count},
                                              .compute = compute_joined},
                              .pieces = pieces};
    return &joined->computation;
}
