/* A few rows of a transposed matrix lie all over the file. So the tensor is read in tiles: runs of
 * its row-major bytes, long enough that each read of the source brings many of their elements. */
#include "tensor/strided.h"

#include "archive/inflated.h"
#include "tensor/gather.h"
#include "tensor/plain.h"
#include "tensor/tiles.h"

#define SMALLEST_TILE (64 * KIB)
#define WORTHWHILE_READ (4 * KIB)

struct view_storage {
    struct lattice lattice;
    uint64_t extent; /* from its first byte in the source to its last */
    bool big_endian;
    /* A tile has one index on the axes before this one, a range on it, and all of the rest. */
    int tiled_axis;
    uint64_t step_size; /* the bytes of one index on the tiled axis */
    struct tiling tiling;
    struct axis axes[];
};

static bool is_contiguous(struct lattice lattice)
{
    return !lattice.rank || (lattice.rank == 1 && lattice.axes->stride == lattice.element_size);
}

static bool fill_tile(const struct tile *tile, unsigned share, char *out, struct error *error)
{
    const struct view_storage *view = tile->owner;
    struct axis axes[MOST_AXES];
    struct lattice part = view->lattice;
    part.axes = axes;
    part.rank -= view->tiled_axis;
    memcpy(axes, view->axes + view->tiled_axis, (size_t)part.rank * sizeof *axes);
    axes->length = tile->size / view->step_size;
    uint64_t steps = tile->start / view->step_size;
    for (int axis = view->tiled_axis; axis >= 0; axis--) {
        part.offset += steps % view->axes[axis].length * view->axes[axis].stride;
        steps /= view->axes[axis].length;
    }
    return gather(part, share, tile->shares, out, error);
}

/* Its reads may never cover the source, or not in an order that can be followed. */
static bool read_view(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                      enum verification verification, struct error *error)
{
    const struct view_storage *view = tensor->stored;
    uint64_t offset = first * tensor->element_size;
    size_t size = count * tensor->element_size;
    if (verification != VERIFY_NEVER && !source_verify(view->lattice.source, error))
        return false;
    if (!tiles_read(&view->tiling, offset, out, size, error))
        return false;
    if (view->big_endian)
        dtype_swap_bytes(tensor_dtype(tensor), out, size);
    return true;
}

static struct region place_of_view(const struct tensor *tensor)
{
    const struct view_storage *view = tensor->stored;
    return (struct region){view->lattice.source, view->lattice.offset, view->extent};
}

static uint64_t best_tile_size(struct lattice lattice)
{
    uint64_t least_stride = UINT64_MAX;
    uint64_t size = 0;
    uint64_t step_size = lattice.element_size;
    for (int axis = lattice.rank; axis--; step_size *= lattice.axes[axis].length) {
        uint64_t stride = lattice.axes[axis].stride;
        if (stride && stride < least_stride) {
            least_stride = stride;
            size = step_size * divide_up(WORTHWHILE_READ, stride);
        }
    }
    return MIN(MAX(size, SMALLEST_TILE), LARGEST_TILE);
}

static void choose_tiles(struct view_storage *view)
{
    uint64_t size = best_tile_size(view->lattice);
    int axis = view->lattice.rank - 1;
    view->step_size = view->lattice.element_size;
    for (; axis > 0 && view->step_size * view->axes[axis].length <= size; axis--)
        view->step_size *= view->axes[axis].length;
    view->tiled_axis = axis;
    uint64_t steps = size / view->step_size; // NOLINT(*.DivideZero): no axis is empty
    view->tiling = (struct tiling){.owner = view,
                                   .tile_size = steps * view->step_size,
                                   .period = view->axes[axis].length * view->step_size,
                                   .has_shares = true,
                                   .fill = fill_tile};
}

static bool store_view(struct tensor_list *list, struct tensor *tensor, struct lattice lattice,
                       uint64_t extent, bool big_endian, struct error *error)
{
    static const struct storage storage = {.read = read_view, .place = place_of_view};
    size_t axes_size = (size_t)lattice.rank * sizeof(struct axis);
    struct view_storage *view = arena_array(list->arena, 1, sizeof *view + axes_size, error);
    if (!view)
        return false;
    *view = (struct view_storage){.lattice = lattice, .extent = extent, .big_endian = big_endian};
    view->lattice.axes = memcpy(view->axes, lattice.axes, axes_size);
    tensor->stored = view;
    tensor->storage = &storage;
    choose_tiles(view);
    return arena_defer(list->arena, tiles_forget, view, error);
}

/* The bytes from the array's start to the end of the view's last element. */
static bool measure_end(const struct tensor *tensor, struct strided view, uint64_t *end)
{
    uint64_t reach;
    bool fits = add_fits(view.first, 1, end);
    for (int axis = 0; fits && axis < tensor->shape.rank; axis++)
        fits = multiply_fits((uint64_t)tensor->shape.dims[axis] - 1, (uint64_t)view.strides[axis],
                             &reach) &&
               add_fits(*end, reach, end);
    return fits && multiply_fits(*end, tensor->element_size, end);
}

/* Leaves out axes of length 1, and joins those that follow on from each other. */
static int simplify_axes(const struct tensor *tensor, const int64_t *strides, struct axis *axes)
{
    int rank = 0;
    for (int i = 0; i < tensor->shape.rank; i++) {
        struct axis axis = {(uint64_t)tensor->shape.dims[i],
                            (uint64_t)strides[i] * tensor->element_size};
        if (axis.length == 1)
            continue;
        if (rank && axes[rank - 1].stride == axis.length * axis.stride)
            axis.length *= axes[--rank].length;
        axes[rank++] = axis;
    }
    return rank;
}

bool store_strided(struct tensor_list *list, struct tensor *tensor, struct strided view,
                   struct error *error)
{
    const struct source *source = view.array.source;
    uint64_t end;
    if (tensor->fault || !tensor->elements || !tensor->element_size)
        return store_plainly(list, tensor, source, 0, false, error);
    if (!measure_end(tensor, view, &end) || end > view.array.size)
        return tensor_list_reject(list, tensor, ERROR_DAMAGED,
                                  "reaches past the end of its storage; " COPY_AGAIN, error);
    if (!range_fits(view.array.offset, end, source->size))
        return reject_as_cut(list, tensor, (struct region){source, view.array.offset, end}, error);
    /* Strides of 0 let a few bytes stand for more than could ever be read. */
    if (tensor->elements * tensor->element_size > inflation_limit(end))
        return tensor_list_reject(list, tensor, ERROR_LIMIT,
                                  "repeats its elements past the limit; see LIMITS in smfs(1)",
                                  error);

    struct axis axes[MOST_AXES];
    uint64_t start = view.first * tensor->element_size;
    struct lattice lattice = {source, view.array.offset + start, tensor->element_size, axes,
                              simplify_axes(tensor, view.strides, axes)};
    if (is_contiguous(lattice))
        return store_plainly(list, tensor, source, lattice.offset, view.big_endian, error);
    return store_view(list, tensor, lattice, end - start, view.big_endian, error);
}

void dense_strides(struct shape shape, bool is_fortran, int64_t *strides)
{
    uint64_t stride = 1;
    for (int i = 0; i < shape.rank; i++) {
        int axis = is_fortran ? i : shape.rank - 1 - i;
        strides[axis] = (int64_t)stride;
        stride *= (uint64_t)shape.dims[axis];
    }
}
