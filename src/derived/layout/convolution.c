/* nn.Conv1d to nn.ConvTranspose3d. TensorFlow may pad the end of an axis more than its start, which
 * those modules cannot; the rest is then left to F.pad. */
#include "derived/layout/module.h"

#include <inttypes.h>

/* A number for each spatial axis. */
struct steps {
    int64_t of[MOST_SPATIAL_AXES];
};

struct geometry {
    int rank;
    enum padding padding;
    struct steps size; /* of the window */
    struct steps stride;
    struct steps dilation;
    struct steps input; /* -1 where it is not known */
};

static bool are_all(struct steps steps, int rank, int64_t value)
{
    for (int axis = 0; axis < rank; axis++)
        if (steps.of[axis] != value)
            return false;
    return true;
}

/* Leaves out what is the module's default. */
static void add_argument(struct porting *porting, const char *name, struct steps steps, int rank,
                         int64_t usual)
{
    if (are_all(steps, rank, usual))
        return;
    bool is_tuple = !are_all(steps, rank, steps.of[0]);
    buffer_printf(&porting->call, ", %s=%s%" PRId64, name, is_tuple ? "(" : "", steps.of[0]);
    for (int axis = 1; is_tuple && axis < rank; axis++)
        buffer_printf(&porting->call, ", %" PRId64, steps.of[axis]);
    buffer_add_text(&porting->call, is_tuple ? ")" : "");
}

/* F.pad starts with the last axis, and crops by a negative number. */
static void remark_on_padding(struct porting *porting, const char *when, struct steps before,
                              struct steps after, int rank)
{
    AUTO(buffer_free) struct buffer sizes = {0};
    for (int axis = rank - 1; axis >= 0; axis--)
        buffer_printf(&sizes, "%" PRId64 ", %" PRId64 "%s", before.of[axis], after.of[axis],
                      axis ? ", " : "");
    remark(porting, "%s (%s))", when, buffer_text(&sizes));
}

static int64_t extent_of(const struct geometry *geometry, int axis)
{
    return (geometry->size.of[axis] - 1) * geometry->dilation.of[axis] + 1;
}

/* -1 if that depends on a size that is not known. */
static int64_t padding_along(const struct geometry *geometry, int axis)
{
    int64_t extent = extent_of(geometry, axis);
    int64_t stride = geometry->stride.of[axis];
    int64_t input = geometry->input.of[axis];
    if (geometry->padding == PADDING_CAUSAL || stride == 1 || extent == 1)
        return extent - 1;
    return input < 0 ? -1 : MAX(extent - (input % stride ? input % stride : stride), 0);
}

static void add_padding(struct porting *porting, const struct geometry *geometry)
{
    int rank = geometry->rank;
    struct steps before = {0};
    struct steps after = {0};
    for (int axis = 0; axis < rank && geometry->padding != PADDING_VALID; axis++) {
        int64_t total = padding_along(geometry, axis);
        if (total < 0) {
            remark(porting,
                   "first pad x as TensorFlow's SAME does: by max((ceil(size / stride) - 1) "
                   "* stride + kernel_size - size, 0), with any odd one at the end");
            return;
        }
        before.of[axis] = geometry->padding == PADDING_CAUSAL ? total : total / 2;
        after.of[axis] = total - before.of[axis];
    }
    if (memcmp(&before, &after, sizeof before) == 0)
        add_argument(porting, "padding", before, rank, 0);
    else if (geometry->padding == PADDING_SAME && are_all(geometry->stride, rank, 1))
        buffer_add_text(&porting->call, ", padding=\"same\"");
    else
        remark_on_padding(porting, "first F.pad(x,", before, after, rank);
}

/* What the last element of the input adds to the length of a transposed convolution's result. */
static int64_t last_step_along(const struct geometry *geometry, const struct blueprint *blueprint,
                               int axis)
{
    int64_t extent = extent_of(geometry, axis);
    int64_t stride = geometry->stride.of[axis];
    bool is_padded = geometry->padding != PADDING_VALID;
    if (!blueprint->has_output_padding)
        return is_padded ? stride : MAX(extent, stride);
    int64_t extra = blueprint->output_padding[MOST_SPATIAL_AXES - geometry->rank + axis];
    return (is_padded ? extent % 2 : extent) + extra;
}

static void add_cropping(struct porting *porting, const struct geometry *geometry)
{
    int rank = geometry->rank;
    struct steps padding = {0};
    struct steps output_padding = {0};
    struct steps cropped = {0};
    for (int axis = 0; axis < rank; axis++) {
        int64_t surplus =
            extent_of(geometry, axis) - last_step_along(geometry, &porting->layer->blueprint, axis);
        padding.of[axis] = MAX(surplus, 0) / 2;
        int64_t at_end = 2 * padding.of[axis] - surplus;
        output_padding.of[axis] = MAX(at_end, 0);
        cropped.of[axis] = MIN(at_end, 0);
    }
    add_argument(porting, "padding", padding, rank, 0);
    add_argument(porting, "output_padding", output_padding, rank, 0);
    if (!are_all(cropped, rank, 0))
        remark_on_padding(porting, "then F.pad(y,", (struct steps){0}, cropped, rank);
}

/* The size of an axis of the layer's input, counted from the end; -1 if it is not known. */
static int64_t input_size(const struct old_layer *layer, int from_end)
{
    return layer->input.rank > from_end ? layer->input.dims[layer->input.rank - from_end] : -1;
}

static struct geometry geometry_of(const struct old_layer *layer, const struct turned *kernel,
                                   struct sliding sliding)
{
    struct geometry geometry = {.rank = kernel->rank - 2, .padding = sliding.padding};
    for (int axis = 0; axis < geometry.rank; axis++) {
        int from_end = geometry.rank - axis;
        geometry.size.of[axis] = kernel->dims[2 + axis];
        geometry.stride.of[axis] = sliding.strides[MOST_SPATIAL_AXES - from_end];
        geometry.dilation.of[axis] = sliding.dilations[MOST_SPATIAL_AXES - from_end];
        geometry.input.of[axis] = input_size(layer, from_end + !layer->has_channels_first);
    }
    return geometry;
}

static void add_geometry(struct porting *porting, const struct geometry *geometry,
                         bool is_transposed)
{
    add_argument(porting, "kernel_size", geometry->size, geometry->rank, 0);
    if (!geometry->padding) {
        remark(porting, "add its stride, padding and dilation, which smfs cannot tell");
        return;
    }
    add_argument(porting, "stride", geometry->stride, geometry->rank, 1);
    if (is_transposed)
        add_cropping(porting, geometry);
    else
        add_padding(porting, geometry);
    add_argument(porting, "dilation", geometry->dilation, geometry->rank, 1);
}

/* Only the channels of the input show that an ordinary kernel is for groups. */
static int64_t groups_of(const struct old_layer *layer, const struct old_weight *kernel,
                         const struct turned *turned)
{
    const uint8_t *in = memchr(kernel->use.axes.of, AXIS_IN, kernel->use.axes.count);
    if (in && has_axis(kernel->use.axes, AXIS_MULTIPLIER))
        return kernel->tensor->shape.dims[in - kernel->use.axes.of];
    if (layer->blueprint.class_name.size)
        return MAX(layer->blueprint.groups, 1);
    struct feature_maps maps = layer->wired.input;
    int64_t channels =
        maps.order && !maps.were_moved && !maps.may_be_reshaped ? (int64_t)maps.channels : 0;
    int64_t groups = channels % turned->dims[1] ? 1 : channels / turned->dims[1];
    return groups > 1 && kernel->use.op == LAYER_CONV && turned->dims[0] % groups == 0 ? groups : 1;
}

static bool add_convolution(struct porting *porting, const char *part,
                            const struct old_weight *kernel, const struct old_weight *bias,
                            struct sliding sliding)
{
    bool is_transposed = kernel->use.op == LAYER_CONV_TRANSPOSE;
    struct turned turned;
    if (!turn_kernel(porting, kernel, kernel->use.op, &turned))
        return false;
    int64_t groups = groups_of(porting->layer, kernel, &turned);
    int64_t inputs = turned.dims[is_transposed ? 0 : 1] * groups;
    int64_t outputs = turned.dims[is_transposed ? 1 : 0];
    struct geometry geometry = geometry_of(porting->layer, &turned, sliding);
    module_begin(porting, part, "Conv%s%dd(%" PRId64 ", %" PRId64, is_transposed ? "Transpose" : "",
                 geometry.rank, inputs, outputs);
    add_geometry(porting, &geometry, is_transposed);
    if (groups > 1)
        buffer_printf(&porting->call, ", groups=%" PRId64, groups);
    return add_turned(porting, "weight", &turned) && add_bias(porting, bias, outputs);
}

bool port_convolution(struct porting *porting)
{
    static const struct sliding pointwise = {
        .padding = PADDING_VALID, .strides = {1, 1, 1}, .dilations = {1, 1, 1}};
    const struct old_layer *layer = porting->layer;
    struct sliding sliding =
        layer->blueprint.class_name.size ? layer->blueprint.sliding : layer->wired.sliding;
    const struct old_weight *second = take_weight(porting, USE_KERNEL, "pointwise_kernel");
    const struct old_weight *first = take_weight(porting, USE_KERNEL, "");
    const struct old_weight *bias = take_weight(porting, USE_BIAS, "");
    bool is_added;
    if (first && second)
        is_added = add_convolution(porting, "depthwise", first, NULL, sliding) &&
                   module_end(porting) &&
                   add_convolution(porting, "pointwise", second, bias, pointwise);
    else if (first || second)
        is_added = add_convolution(porting, "", first ? first : second, bias, sliding);
    else
        return refuse_layer(porting, "it has no kernel");
    remark_on_activation(porting);
    return is_added && module_end(porting);
}
