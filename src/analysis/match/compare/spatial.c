#include "analysis/match/compare/spatial.h"

#define WIDEST_USUAL_WINDOW 11

/* Whether axis + 1 still comes right after the axis, or one of them does not matter. */
static bool stay_together(int axis, const int64_t *dims, const int *order, int count)
{
    for (int i = 0; i + 1 < count; i++)
        if (order[i] == axis && order[i + 1] == axis + 1)
            return true;
    return dims[axis] == 1 || dims[axis + 1] == 1;
}

/* Height and width are neighbours in every framework: HWIO, OHWI, OIHW. They are taken to be the
 * shortest pair, or any square pair that could well be a window. Returns a bit for each such. */
static unsigned possible_windows(const int64_t *dims)
{
    int64_t sizes[3];
    for (int axis = 0; axis < 3; axis++)
        sizes[axis] = MAX(dims[axis], dims[axis + 1]);
    if (MIN(dims[1], dims[2]) == 1 && sizes[1] > 1 && dims[0] > 1 && dims[3] > 1)
        sizes[1] = dims[0] > sizes[1] && dims[3] > sizes[1] ? sizes[1] : INT64_MAX;
    int64_t shortest = MIN(sizes[0], MIN(sizes[1], sizes[2]));
    unsigned squares = 0;
    unsigned oblongs = 0;
    bool shortest_is_square = false;
    for (int axis = 0; axis < 3; axis++) {
        int64_t size = sizes[axis];
        bool is_square = dims[axis] == dims[axis + 1];
        if (is_square && (size / 2 <= shortest || (size % 2 && size <= WIDEST_USUAL_WINDOW)))
            squares |= 1U << axis;
        if (size == shortest)
            oblongs |= 1U << axis;
        shortest_is_square |= is_square && size == shortest;
    }
    return shortest_is_square ? squares : squares | oblongs;
}

/* The bit of the height, if a config or a graph records where that lies; else 0. */
static unsigned recorded_window(struct use use)
{
    for (int axis = 0; use.evidence > EVIDENCE_NAME && use.axes.count == 4 && axis < 3; axis++)
        if (use.axes.of[axis] == AXIS_HEIGHT && use.axes.of[axis + 1] == AXIS_WIDTH)
            return 1U << axis;
    return 0;
}

const char *convolution_doubt(const struct weight_hints *hints, const int64_t dims[4],
                              const int *order, int count, bool is_reshaped)
{
    unsigned windows = recorded_window(hints->use);
    if (!windows)
        windows = possible_windows(dims);
    bool keeps_window = false;
    for (int axis = 0; axis < 3; axis++)
        keeps_window |= windows >> axis & 1 && stay_together(axis, dims, order, count);
    if (!keeps_window)
        return "height and width are swapped";
    /* A depthwise kernel [H,W,C,M] becomes one with C*M channels, and never one with M*C. */
    if (is_reshaped && windows & 1 && !stay_together(2, dims, order, count))
        return "its channels are merged in the wrong order";
    return NULL;
}

const char *volume_doubt(const struct weight_hints *hints, const int *order, int count)
{
    if (hints->job != JOB_KERNEL)
        return NULL;
    int first = hints->has_outputs_first ? 2 : 0;
    int latest = first;
    for (int i = 0; i < count; i++) {
        if (order[i] < first || order[i] > first + 2)
            continue;
        if (order[i] < latest)
            return "depth, height and width are in another order";
        latest = order[i];
    }
    return NULL;
}
