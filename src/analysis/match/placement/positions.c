#include "analysis/match/placement/positions.h"

#define PROJECTIONS 3

struct reading reading_of(const struct weight *weight, struct axes axes)
{
    const char *gates = weight->hints.site.gates;
    bool has_gates = has_axis(axes, AXIS_GATES) || has_axis(axes, AXIS_PAIRED_GATES);
    struct reading reading = {
        .weight = weight, .axes = axes, .has_projections = has_axis(axes, AXIS_PROJECTIONS)};
    if (gates && axes.count && has_gates == (strlen(gates) > 1))
        reading.gates = gates;
    /* The heads count with the axis after them. */
    for (int i = 0; i + 1 < axes.count; i++)
        if (axes.of[i] == AXIS_HEADS)
            reading.axes.of[i] = axes.of[i + 1];
    return reading;
}

struct cursor {
    struct position position;
    struct position extent;
};

static void take_outputs(struct cursor *cursor, uint64_t index, uint64_t length)
{
    cursor->position.out = cursor->position.out * length + index;
    cursor->extent.out *= length;
}

static void take_axis(struct cursor *cursor, enum axis meaning, uint64_t index, uint64_t length)
{
    struct position *position = &cursor->position;
    uint64_t half = MAX(length / 2, 1);
    switch (meaning) {
    case AXIS_IN:
        position->in = position->in * length + index;
        cursor->extent.in *= length;
        break;
    case AXIS_MULTIPLIER:
        take_outputs(cursor, position->in * length + index, cursor->extent.in * length);
        position->in = 0;
        cursor->extent.in = 1;
        break;
    case AXIS_DEPTH:
    case AXIS_HEIGHT:
    case AXIS_WIDTH:
        position->window[meaning - AXIS_DEPTH] = index;
        cursor->extent.window[meaning - AXIS_DEPTH] = length;
        break;
    case AXIS_DIRECTIONS:
        if (length == 2)
            position->direction = index ? DIRECTION_BACKWARD : DIRECTION_FORWARD;
        break;
    case AXIS_PAIR:
        position->is_recurrent_bias = index;
        break;
    case AXIS_PAIRED_GATES:
    case AXIS_PAIRED_OUT:
        position->is_recurrent_bias = index >= half;
        take_outputs(cursor, index % half, half);
        break;
    default:
        take_outputs(cursor, index, length);
    }
}

/* Leaves the outputs of one part, and returns the number of that part. */
static uint64_t split_outputs(struct cursor *cursor, uint64_t parts)
{
    cursor->extent.out = divide_up(cursor->extent.out, parts);
    uint64_t part = cursor->position.out / cursor->extent.out;
    cursor->position.out %= cursor->extent.out;
    return part;
}

static struct cursor cursor_at(const struct reading *reading, uint64_t element)
{
    const struct weight *weight = reading->weight;
    struct cursor cursor = {
        .position = {.is_recurrent_bias = weight->hints.use.kind == USE_RECURRENT_BIAS,
                     .projection = weight->hints.site.projection,
                     .direction = weight->hints.site.direction},
        .extent = {.in = 1, .out = 1, .window = {1, 1, 1}}};
    struct position *position = &cursor.position;
    uint64_t stride = weight->tensor->elements;
    for (int axis = 0; axis < reading->axes.count; axis++) {
        uint64_t length = (uint64_t)weight->tensor->shape.dims[axis];
        stride /= length;
        take_axis(&cursor, reading->axes.of[axis], element / stride % length, length);
    }
    if (reading->gates)
        position->gate =
            reading->gates[2 * split_outputs(&cursor, (strlen(reading->gates) + 1) / 2)];
    if (reading->has_projections)
        position->projection = PROJECTION_QUERY + split_outputs(&cursor, PROJECTIONS);
    if (reading->flattened.order == CHANNELS_FIRST) {
        uint64_t places = cursor.extent.in / reading->flattened.channels;
        position->in = position->in % places * reading->flattened.channels + position->in / places;
    }
    return cursor;
}

struct position position_of(const struct reading *reading, uint64_t element)
{
    return cursor_at(reading, element).position;
}

struct position extent_of(const struct reading *reading)
{
    return cursor_at(reading, 0).extent;
}

bool may_convolve(const struct weight *weight)
{
    struct use use = weight->hints.use;
    if (use.op)
        return op_is_convolution(use.op);
    int fewest_axes = use.framework == FRAMEWORK_PYTORCH ? 3 : 4;
    return use.kind == USE_KERNEL && weight->tensor->shape.rank >= fewest_axes;
}

struct position extent_of_kernel(const struct weight *weight)
{
    struct use use = weight->hints.use;
    if (!use.op && may_convolve(weight))
        use.axes =
            axes_fit(convention_of(use.framework, LAYER_CONV)->kernel, weight->tensor->shape.rank);
    struct reading reading = reading_of(weight, use.axes);
    bool is_plain = weight->elements && weight->elements == weight->tensor->elements;
    bool is_known = weight->rank > 1 && is_plain && reading.axes.count;
    return is_known ? extent_of(&reading) : (struct position){0};
}
