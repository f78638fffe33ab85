#include "tensor/shape.h"

#include "base/limits.h"
#include "tensor/dtype.h"

bool shape_keep(struct shape *shape, const int64_t *dims, size_t rank, const char *path,
                struct arena *arena, struct error *error)
{
    if (rank > LIMIT_RANK)
        return fail(
            error, ERROR_LIMIT,
            "%s has a shape of rank %zu, which is past the limit of %d; see LIMITS in smfs(1)",
            path, rank, LIMIT_RANK);
    int64_t *kept = ARENA_NEW(arena, int64_t, rank, error);
    if (!kept)
        return false;
    for (size_t axis = 0; axis < rank; axis++)
        kept[axis] = MAX(dims[axis], -1);
    *shape = (struct shape){kept, (int)rank};
    return true;
}

bool shape_elements(struct shape shape, uint64_t *elements)
{
    bool fits = true;
    bool empty = false;
    uint64_t product = 1;
    *elements = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < 0)
            return false;
        empty |= shape.dims[axis] == 0;
        fits &= multiply_fits(product, (uint64_t)shape.dims[axis], &product);
    }
    if (shape.rank == RANK_UNKNOWN || (!empty && (!fits || product > LIMIT_TENSOR_BYTES)))
        return false;
    *elements = product;
    return true;
}

int shape_compare(struct shape a, struct shape b)
{
    int order = ORDER(a.rank, b.rank);
    for (int axis = 0; !order && axis < a.rank; axis++)
        order = ORDER(a.dims[axis], b.dims[axis]);
    return order;
}

bool shape_equal(struct shape a, struct shape b)
{
    return shape_compare(a, b) == 0;
}

void shape_print(struct buffer *out, struct shape shape)
{
    if (shape.rank == RANK_UNKNOWN) {
        buffer_add_text(out, "unknown");
        return;
    }
    buffer_add_char(out, '[');
    for (int axis = 0; axis < shape.rank; axis++) {
        if (axis)
            buffer_add_char(out, ',');
        if (shape.dims[axis] < 0)
            buffer_add_text(out, "-1");
        else
            buffer_add_decimal(out, (uint64_t)shape.dims[axis]);
    }
    buffer_add_char(out, ']');
}

void typed_shape_print(struct buffer *out, uint32_t dtype, struct shape shape)
{
    buffer_printf(out, "%s ", dtype_name(dtype).text);
    shape_print(out, shape);
}

void shape_unravel(struct shape shape, uint64_t element, int64_t *index)
{
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        uint64_t size = (uint64_t)MAX(shape.dims[axis], 1);
        index[axis] = (int64_t)(element % size);
        element /= size;
    }
}
