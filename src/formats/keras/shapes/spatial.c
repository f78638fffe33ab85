/* Layers that work along the one to three spatial axes of a signal, an image or a volume. */
#include "formats/keras/shapes/rules.h"

/* Where the spatial axes and the channels lie in a call's output. */
struct space {
    size_t count; /* 0 if the call is uncertain */
    int64_t *sizes;
    int64_t *channels;
};

struct window {
    int64_t extent; /* with the gaps that dilation leaves */
    int64_t stride;
};

static struct space find_space(struct layer_call *call, size_t count)
{
    int64_t *sizes = call->outputs->sizes;
    json_t *format = setting(call->layer, "data_format");
    bool channels_lead = span_among(span_of_json(format), WORDS("channels_first", "th"));
    if (format && !channels_lead)
        require(call, span_among(span_of_json(format), WORDS("channels_last", "tf")));
    bool fits = require(call, (size_t)call->outputs->rank == count + 2);
    return (struct space){.count = fits ? count : 0,
                          .sizes = &sizes[channels_lead ? 2 : 1],
                          .channels = &sizes[channels_lead ? 1 : count + 1]};
}

/* Without a format, all but a 1D layer would follow the settings of whoever loads the model. */
static struct space space_of_class(struct layer_call *call)
{
    if (span_contains(call->layer->class_name, "1D"))
        return find_space(call, 1);
    require(call, setting(call->layer, "data_format"));
    return find_space(call, span_contains(call->layer->class_name, "2D") ? 2 : 3);
}

/* `value` has a number for each spatial axis, or one for all. */
static int64_t read_along(struct layer_call *call, json_t *value, struct space space, size_t axis,
                          int64_t least)
{
    require(call, json_is_integer(value) || item_count(value) == space.count);
    return read_number(call, item_at(value, axis), least);
}

/* Keras 1 has a setting for each axis of a kernel. */
static int64_t kernel_size(struct layer_call *call, struct space space, size_t axis)
{
    json_t *sizes = setting(call->layer, "kernel_size");
    if (sizes || space.count == 1)
        return read_along(call, sizes, space, axis, 1);
    if (space.count == 2)
        return read_size(call, axis ? "nb_col" : "nb_row");
    return read_size(call, WORDS("kernel_dim1", "kernel_dim2", "kernel_dim3")[axis]);
}

static struct window kernel_window(struct layer_call *call, struct space space, size_t axis)
{
    json_t *rates = setting(call->layer, "dilation_rate");
    int64_t rate = rates ? read_along(call, rates, space, axis, 1) : 1;
    return (struct window){.extent = (kernel_size(call, space, axis) - 1) * rate + 1,
                           .stride =
                               read_along(call, setting(call->layer, "strides"), space, axis, 1)};
}

static bool is_padded(struct layer_call *call)
{
    struct span padding = span_of_json(setting(call->layer, "padding"));
    require(call, span_among(padding, WORDS("valid", "same", "causal")));
    return !span_is(padding, "valid");
}

static int64_t slide(struct layer_call *call, int64_t size, struct window window)
{
    int64_t positions = size_plus(call, size, is_padded(call) ? 0 : 1 - window.extent);
    if (positions == ANY_SIZE)
        return ANY_SIZE;
    return (int64_t)divide_up((uint64_t)positions, (uint64_t)window.stride);
}

static struct space convolve(struct layer_call *call)
{
    struct space space = space_of_class(call);
    for (size_t axis = 0; axis < space.count; axis++)
        space.sizes[axis] = slide(call, space.sizes[axis], kernel_window(call, space, axis));
    return space;
}

void shape_conv(struct layer_call *call)
{
    struct space space = convolve(call);
    *space.channels = read_size(call, "filters");
}

void shape_depthwise(struct layer_call *call)
{
    struct space space = convolve(call);
    if (space.count)
        *space.channels = size_product(call, *space.channels, read_size(call, "depth_multiplier"));
}

void shape_transposed(struct layer_call *call)
{
    struct space space = space_of_class(call);
    json_t *output_padding = setting(call->layer, "output_padding");
    for (size_t axis = 0; axis < space.count; axis++) {
        struct window window = kernel_window(call, space, axis);
        int64_t last = 0; /* what the last element of the input adds to the output */
        if (output_padding) {
            last = is_padded(call) ? window.extent % 2 : window.extent;
            last += read_along(call, output_padding, space, axis, 0);
        } else {
            last = is_padded(call) ? window.stride : MAX(window.extent, window.stride);
        }
        int64_t spread = size_product(call, space.sizes[axis], window.stride);
        space.sizes[axis] = size_plus(call, spread, last - window.stride);
    }
    *space.channels = read_size(call, "filters");
}

void shape_pooling(struct layer_call *call)
{
    struct space space = space_of_class(call);
    json_t *sizes = setting(call->layer, "pool_size");
    json_t *strides = setting(call->layer, "strides");
    for (size_t axis = 0; axis < space.count; axis++) {
        struct window window = {
            .extent = read_along(call, sizes, space, axis, 1),
            .stride = read_along(call, strides ? strides : sizes, space, axis, 1),
        };
        space.sizes[axis] = slide(call, space.sizes[axis], window);
    }
}

void shape_global_pooling(struct layer_call *call)
{
    struct space space = space_of_class(call);
    for (size_t axis = 0; axis < space.count; axis++)
        space.sizes[axis] = 1;
    if (!read_flag(call, setting(call->layer, "keepdims"))) {
        call->outputs->sizes[1] = *space.channels;
        call->outputs->rank = 2;
    }
}

void shape_adaptive_pooling(struct layer_call *call)
{
    struct space space = space_of_class(call);
    for (size_t axis = 0; axis < space.count; axis++)
        space.sizes[axis] = read_along(call, setting(call->layer, "output_size"), space, axis, 1);
}

/* The sum of both margins of an axis. The setting lists every end, or has an entry for each axis
 * that is a pair or a number for both ends. */
static int64_t margins(struct layer_call *call, json_t *value, struct space space, size_t axis)
{
    if (item_count(value) == 2 * space.count)
        return read_number(call, item_at(value, 2 * axis), 0) +
               read_number(call, item_at(value, 2 * axis + 1), 0);
    require(call, json_is_integer(value) || item_count(value) == space.count);
    json_t *ends = item_at(value, axis);
    require(call, item_count(ends) <= 2);
    return read_number(call, item_at(ends, 0), 0) + read_number(call, item_at(ends, 1), 0);
}

static void add_margins(struct layer_call *call, const char *name, int sign)
{
    struct space space = space_of_class(call);
    for (size_t axis = 0; axis < space.count; axis++) {
        int64_t change = sign * margins(call, setting(call->layer, name), space, axis);
        space.sizes[axis] = size_plus(call, space.sizes[axis], change);
    }
}

void shape_padding(struct layer_call *call)
{
    add_margins(call, "padding", 1);
}

void shape_cropping(struct layer_call *call)
{
    add_margins(call, "cropping", -1);
}

void shape_upsampling(struct layer_call *call)
{
    struct space space = space_of_class(call);
    for (size_t axis = 0; axis < space.count; axis++) {
        int64_t factor = read_along(call, setting(call->layer, "size"), space, axis, 1);
        space.sizes[axis] = size_product(call, space.sizes[axis], factor);
    }
}

void shape_resizing(struct layer_call *call)
{
    struct space space = find_space(call, 2);
    space.sizes[0] = read_size(call, "height");
    space.sizes[1] = read_size(call, "width");
}

void shape_random_height(struct layer_call *call)
{
    find_space(call, 2).sizes[0] = ANY_SIZE;
}

void shape_random_width(struct layer_call *call)
{
    find_space(call, 2).sizes[1] = ANY_SIZE;
}
