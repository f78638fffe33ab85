#include "analysis/match/compare/layout.h"

#include "analysis/match/compare/spatial.h"
#include "base/limits.h"
#include "base/sizes.h"

#define WIDEST_HEAD 512

struct layout_walk {
    struct pairing *pairing;
    struct grid grids[2];
    struct channel_counts flattened;
    bool wants_doubtful;
    layout_visitor *visit;
    void *context;
};

static int by_stride_in_a(const void *a, const void *b)
{
    return ORDER(((const struct loop *)a)->strides[0], ((const struct loop *)b)->strides[0]);
}

static void merge_loops(struct layout *layout)
{
    struct loop *loops = layout->loops;
    int depth = 0;
    sort_items(loops, (size_t)layout->depth, sizeof *loops, by_stride_in_a);
    for (int i = 0; i < layout->depth; i++) {
        struct loop *inner = &loops[MAX(depth - 1, 0)];
        if (depth && loops[i].strides[0] == inner->strides[0] * inner->length &&
            loops[i].strides[1] == inner->strides[1] * inner->length)
            inner->length *= loops[i].length;
        else
            loops[depth++] = loops[i];
    }
    if (!depth)
        loops[depth++] = (struct loop){.length = 1, .strides = {1, 1}};
    layout->depth = depth;
}

/* Takes off the innermost axis of a grid, and with it those that continue it in memory. */
static void take_run(struct grid *grid, uint64_t *length, uint64_t *stride)
{
    *length = 1;
    *stride = grid->strides[grid->rank - 1];
    while (grid->rank && grid->strides[grid->rank - 1] == *length * *stride) {
        grid->rank--;
        *length *= grid->dims[grid->rank];
    }
}

/* Finds loops that go through both grids in row-major order, if there are any. */
static bool zip(struct layout *layout, struct grid a, struct grid b)
{
    uint64_t left[2] = {1, 1};
    uint64_t strides[2] = {0};
    layout->depth = 0;
    while (a.rank || left[0] > 1) {
        if (left[0] == 1)
            take_run(&a, &left[0], &strides[0]);
        if (left[1] == 1)
            take_run(&b, &left[1], &strides[1]);
        uint64_t length = MIN(left[0], left[1]);
        if (MAX(left[0], left[1]) % length)
            return false;
        layout->loops[layout->depth++] =
            (struct loop){.length = length, .strides = {strides[0], strides[1]}};
        for (int side = 0; side < 2; side++) {
            left[side] /= length;
            strides[side] *= length;
        }
    }
    merge_loops(layout);
    return true;
}

static bool same_dims(const struct grid *a, const struct grid *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

static bool same_dims_in_any_order(struct grid a, struct grid b)
{
    sort_items(a.dims, (size_t)a.rank, sizeof *a.dims, order_of_sizes);
    sort_items(b.dims, (size_t)b.rank, sizeof *b.dims, order_of_sizes);
    return same_dims(&a, &b);
}

/* Whether each axis of `coarse` is a run of axes of `fine`. */
static bool merges_into(const struct grid *fine, const struct grid *coarse)
{
    int axis = 0;
    for (int i = 0; i < coarse->rank; i++) {
        uint64_t length = 1;
        while (length < coarse->dims[i] && axis < fine->rank)
            length *= fine->dims[axis++];
        if (length != coarse->dims[i])
            return false;
    }
    return true;
}

static const char *doubt_about(const struct pairing *pairing, const struct grid *a,
                               const struct grid *b)
{
    const struct layout *layout = &pairing->layout;
    if (layout->how & HOW_RESHAPED && same_dims_in_any_order(*a, *b))
        return layout->how & HOW_TRANSPOSED ? "transposed one way and reshaped to another"
                                            : "reshaped to the transposed shape, not transposed";
    bool keeps_axes = merges_into(a, b) || merges_into(b, a);
    int slices = (pairing->a.length != 0) + (pairing->b.length != 0);
    /* Any run of elements is some slice of both, if that may be reshaped at will. */
    if (layout->how == HOW_RESHAPED && slices >= (keeps_axes ? 2 : 1))
        return "its parts are reshaped across their axes";
    if (!(layout->how & HOW_TRANSPOSED))
        return NULL;
    if (!keeps_axes)
        return "transposed, and then reshaped across its axes";
    const struct tensor *from = pairing->a.weight->tensor;
    const struct tensor *to = pairing->b.weight->tensor;
    if (!from || !to || from->shape.rank != to->shape.rank)
        return NULL;
    if (from->shape.rank == 5)
        return volume_doubt(&pairing->a.weight->hints, layout->order, layout->order_count);
    if (from->shape.rank != 4)
        return NULL;
    if (layout->order_count < 0)
        return "a convolution's axes are taken apart and mixed";
    return convolution_doubt(&pairing->a.weight->hints, from->shape.dims, layout->order,
                             layout->order_count, layout->how & HOW_RESHAPED);
}

static bool offer(const struct layout_walk *walk, const struct grid *a, const struct grid *b)
{
    struct layout *layout = &walk->pairing->layout;
    bool is_doubtful = layout->doubt != NULL;
    if (is_doubtful != walk->wants_doubtful || !zip(layout, *a, *b))
        return false;
    return walk->visit(walk->context, walk->pairing);
}

static void swap_sizes(uint64_t *sizes, int i, int j)
{
    uint64_t size = sizes[i];
    sizes[i] = sizes[j];
    sizes[j] = size;
}

static void swap_axes(struct grid *grid, int i, int j)
{
    int axis = grid->axes[i];
    grid->axes[i] = grid->axes[j];
    grid->axes[j] = axis;
    swap_sizes(grid->dims, i, j);
    swap_sizes(grid->strides, i, j);
}

/* Puts the axes in the next order of the dictionary, if there is one. */
static bool next_order(struct grid *grid)
{
    int i = grid->rank - 2;
    while (i >= 0 && grid->axes[i] > grid->axes[i + 1])
        i--;
    if (i < 0)
        return false;
    int j = grid->rank - 1;
    while (grid->axes[j] < grid->axes[i])
        j--;
    swap_axes(grid, i, j);
    for (i++, j = grid->rank - 1; i < j; i++, j--)
        swap_axes(grid, i, j);
    return true;
}

/* Each order of the axes of one side, against the other side as it is. */
static bool walk_orders(const struct layout_walk *walk, int side, bool reshaped)
{
    struct layout *layout = &walk->pairing->layout;
    struct grid grids[2] = {walk->grids[0], walk->grids[1]};
    /* The order in which neither side has moved is offered with A's orders, and not again. */
    for (bool moved = side == 1; !moved || next_order(&grids[side]); moved = true) {
        if (same_dims(&grids[0], &grids[1]) == reshaped)
            continue;
        *layout =
            (struct layout){.how = (moved ? HOW_TRANSPOSED : 0) | (reshaped ? HOW_RESHAPED : 0),
                            .order_count = side ? -1 : grids[0].rank};
        memcpy(layout->order, grids[0].axes, sizeof layout->order);
        layout->doubt = doubt_about(walk->pairing, &grids[0], &grids[1]);
        if (offer(walk, &grids[0], &grids[1]))
            return true;
    }
    return false;
}

static void grid_add(struct grid *grid, uint64_t length, uint64_t stride)
{
    if (length < 2)
        return;
    grid->dims[grid->rank] = length;
    grid->strides[grid->rank++] = stride;
}

/* Takes each `width` indexes of an axis apart into `runs` runs, and interleaves those. */
static bool offer_interleaved(const struct layout_walk *walk, const struct grid *grid, int axis,
                              uint64_t width, uint64_t runs)
{
    struct grid apart = {0};
    for (int i = 0; i < grid->rank; i++) {
        uint64_t stride = grid->strides[i];
        if (i != axis) {
            grid_add(&apart, grid->dims[i], stride);
            continue;
        }
        grid_add(&apart, grid->dims[i] / width, stride * width);
        grid_add(&apart, width / runs, stride);
        grid_add(&apart, runs, stride * (width / runs));
    }
    return offer(walk, &apart, &walk->grids[1]);
}

static bool are_whole(const struct pairing *pairing)
{
    return !pairing->a.length && !pairing->b.length;
}

/* A whole matrix, the gates of a recurrent kernel, or a vector of a layer without a kernel. */
static bool may_follow_flatten(const struct pairing *pairing, int rank)
{
    const struct weight *a = pairing->a.weight;
    const struct weight *b = pairing->b.weight;
    if (rank == 2)
        return are_whole(pairing) || takes_sequence(a->hints.use) || takes_sequence(b->hints.use);
    return are_whole(pairing) && a->tensor && b->tensor && !pairing->a.scalings[0] &&
           !op_has_kernel(a->hints.use.op) && !op_has_kernel(b->hints.use.op);
}

/* What follows a Flatten has its features in the order H,W,C in Keras and C,H,W in PyTorch. */
static bool walk_flattened(const struct layout_walk *walk, const struct grid *grid, int axis)
{
    uint64_t rows = grid->dims[axis];
    if (!may_follow_flatten(walk->pairing, grid->rank))
        return false;
    walk->pairing->layout = (struct layout){
        .how = HOW_TRANSPOSED | HOW_RESHAPED, .order_count = -1, .is_flatten = true};
    for (size_t i = 0; i < walk->flattened.count; i++) {
        uint64_t channels = walk->flattened.counts[i];
        if (rows <= channels || rows % channels)
            continue;
        if (offer_interleaved(walk, grid, axis, rows, channels) ||
            offer_interleaved(walk, grid, axis, rows, rows / channels))
            return true;
    }
    return false;
}

static bool may_be_turned(const struct weight *weight)
{
    enum projection projection = weight->hints.site.projection;
    return projection == PROJECTION_QUERY || projection == PROJECTION_KEY;
}

/* A rotary embedding turns the queries and keys of a head in pairs, which are neighbours in some
 * frameworks, and half a head apart in others. */
static bool walk_rotary(const struct layout_walk *walk, const struct grid *grid, int axis)
{
    struct layout *layout = &walk->pairing->layout;
    if (!are_whole(walk->pairing) ||
        (!may_be_turned(walk->pairing->a.weight) && !may_be_turned(walk->pairing->b.weight)))
        return false;
    *layout =
        (struct layout){.how = HOW_TRANSPOSED | HOW_RESHAPED, .order_count = -1, .is_rotary = true};
    for (uint64_t width = 4; width <= MIN(grid->dims[axis], WIDEST_HEAD); width += 2) {
        if (grid->dims[axis] % width)
            continue;
        layout->head_width = width;
        layout->rotary_order = width > 4 ? ROTARY_HALVES : ROTARY_UNKNOWN;
        if (offer_interleaved(walk, grid, axis, width, width / 2))
            return true;
        layout->rotary_order = ROTARY_NEIGHBOURS;
        if (width > 4 && offer_interleaved(walk, grid, axis, width, 2))
            return true;
    }
    return false;
}

static bool walk_axes_reordered(const struct layout_walk *walk, const struct grid *grid)
{
    for (int axis = 0; same_dims(grid, &walk->grids[1]) && axis < grid->rank; axis++)
        if (walk_flattened(walk, grid, axis) || walk_rotary(walk, grid, axis))
            return true;
    return false;
}

/* For a vector or a matrix, which may be transposed as well. */
static bool walk_reordered(const struct layout_walk *walk)
{
    struct grid grid = walk->grids[0];
    if (grid.rank > 2)
        return false;
    if (walk_axes_reordered(walk, &grid))
        return true;
    if (grid.rank < 2)
        return false;
    swap_axes(&grid, 0, 1);
    return walk_axes_reordered(walk, &grid);
}

static bool walk_all_orders(const struct layout_walk *walk)
{
    if (walk_orders(walk, 0, false) || walk_orders(walk, 0, true))
        return true;
    bool b_is_finer = walk->grids[1].rank > walk->grids[0].rank;
    return b_is_finer && walk_orders(walk, 1, true);
}

bool layouts_walk(struct pairing *pairing, struct channel_counts flattened, layout_visitor *visit,
                  void *context)
{
    /* What cannot be decoded is only ever like its own kind. */
    if (pairing->a.weight->is_opaque != pairing->b.weight->is_opaque)
        return false;
    AUTO(brief_hold_end) struct brief_hold a_hold;
    AUTO(brief_hold_end) struct brief_hold b_hold;
    brief_hold_begin(&a_hold, pairing->a.weight);
    brief_hold_begin(&b_hold, pairing->b.weight);
    struct layout_walk walk = {.pairing = pairing,
                               .grids = {part_grid(&pairing->a), part_grid(&pairing->b)},
                               .flattened = flattened,
                               .visit = visit,
                               .context = context};
    if (walk_all_orders(&walk) || walk_reordered(&walk))
        return true;
    walk.wants_doubtful = true;
    return walk_all_orders(&walk);
}

void pairing_keep_order(struct pairing *pairing)
{
    const struct weight *weight = pairing->a.weight;
    pairing->layout = (struct layout){.depth = 1,
                                      .loops = {{.length = weight->elements, .strides = {1, 1}}},
                                      .order_count = weight->rank};
    memcpy(pairing->layout.order, weight->axes, sizeof weight->axes);
}

static void take_steps(const struct loop *loops, int depth, uint64_t n, uint64_t elements[2])
{
    for (const struct loop *loop = loops; loop < loops + depth; loop++) {
        elements[0] += n % loop->length * loop->strides[0];
        elements[1] += n % loop->length * loop->strides[1];
        n /= loop->length;
    }
}

void pairing_locate(const struct pairing *pairing, uint64_t n, uint64_t elements[2])
{
    elements[0] = pairing->a.offset;
    elements[1] = pairing->b.offset;
    take_steps(pairing->layout.loops, pairing->layout.depth, n, elements);
}

void piece_locate(const struct piece *piece, uint64_t n, uint64_t elements[2])
{
    elements[0] = piece->offsets[0];
    elements[1] = piece->offsets[1];
    take_steps(piece->loops, piece->depth, n, elements);
}

unsigned pairing_axes(const struct pairing *pairing, int *axes)
{
    const struct layout *layout = &pairing->layout;
    struct shape from = pairing->a.weight->tensor->shape;
    struct shape to = pairing->b.weight->tensor->shape;
    bool is_ordered[LIMIT_RANK + 1] = {0};
    for (int i = 0; i < layout->order_count; i++)
        is_ordered[layout->order[i]] = true;

    /* Axes of length 1 go where B has them, if that gives its shape; otherwise they stay. */
    bool fits = are_whole(pairing) && from.rank == to.rank && !(layout->how & HOW_RESHAPED);
    unsigned how = layout->how | (are_whole(pairing) && !fits ? HOW_RESHAPED : 0);
    for (int axis = 0, ordered = 0, other = 0; axis < from.rank; axis++) {
        bool takes_long_axis = fits ? to.dims[axis] > 1 : is_ordered[axis];
        if (takes_long_axis) {
            axes[axis] = layout->order[ordered++];
        } else {
            while (is_ordered[other])
                other++;
            axes[axis] = other++;
        }
        if (axes[axis] != axis)
            how |= HOW_TRANSPOSED;
    }
    return how;
}
