/* The normalizations, and nn.PReLU: modules with a few numbers for each feature. */
#include "derived/layout/module.h"

#include "base/real.h"

#include <inttypes.h>

/* The weights of one module, which are alike in shape and order. */
struct features {
    int64_t count;
    struct shape shape;
    uint32_t dtype;
    int64_t flattened_channels;
};

/* Unless it keeps its axes, the shape is a vector's, and points into the struct. */
static bool find_features(struct porting *porting, const struct old_weight *weight, bool keeps_axes,
                          struct features *features)
{
    const struct tensor *tensor = weight->tensor;
    *features = (struct features){
        .count = (int64_t)tensor->elements, .shape = tensor->shape, .dtype = tensor->dtype};
    if (!axes_of_vector(LAYER_OTHER, tensor->shape).count && tensor->shape.rank)
        return keeps_axes || refuse_layer(porting, "its weights vary along more than one axis");
    if (!keeps_axes)
        features->shape = (struct shape){.dims = &features->count, .rank = 1};
    return find_flattened_channels(porting, features->count, &features->flattened_channels);
}

/* A module has a scale and a shift, or neither, so one that the layer lacks is filled in. */
static bool add_features(struct porting *porting, const char *name, const struct features *features,
                         const struct old_weight *weight, enum filling neutral)
{
    if (!weight)
        return add_filled(porting, name, features->shape, features->dtype, neutral);
    struct cutting cutting =
        with_channels_first(whole_cutting(weight->tensor), features->flattened_channels);
    return require_length(porting, weight, features->count) &&
           add_joined(porting, name, features->shape, &cutting, 1);
}

static void add_epsilon(struct porting *porting)
{
    const struct old_layer *layer = porting->layer;
    double epsilon = layer->blueprint.epsilon ? layer->blueprint.epsilon : layer->wired.epsilon;
    if (epsilon)
        buffer_printf(&porting->call, ", eps=%s", real_format(epsilon, 'g', 7).text);
    else
        remark(porting, "add eps, which the file does not record: Keras's default is 0.001");
}

static void remark_on_channels(struct porting *porting)
{
    const struct old_layer *layer = porting->layer;
    int axis = layer->blueprint.channel_axis;
    if (axis && (axis != 1 || layer->wired.input.order != CHANNELS_FIRST))
        remark(porting, "its channels are axis %d of the original's x", axis);
}

/* The N of BatchNormNd; 0 if it is not known. */
static int dimensions_of(const struct porting *porting, const struct features *features)
{
    const struct old_layer *layer = porting->layer;
    struct feature_maps maps = layer->wired.input;
    int of_convolutions = porting->survey.spatial_rank;
    if (layer->output.rank > 0)
        return MAX(layer->output.rank - layer->blueprint.is_for_each_step - 2, 1);
    if (!of_convolutions || of_convolutions == 1 || features->flattened_channels)
        return 1;
    return maps.channels == (uint64_t)features->count ? MAX(of_convolutions, 0) : 0;
}

bool port_batch_norm(struct porting *porting)
{
    const struct old_weight *scale = take_weight(porting, USE_SCALE, "");
    const struct old_weight *shift = take_weight(porting, USE_SHIFT, "");
    const struct old_weight *mean = take_weight(porting, USE_MEAN, "");
    const struct old_weight *variance = take_weight(porting, USE_VARIANCE, "");
    double momentum = porting->layer->blueprint.momentum;
    struct features features;
    if (!mean || !variance)
        return refuse_layer(porting, "it has no moving mean and variance");
    if (!find_features(porting, mean, false, &features))
        return false;
    int dimensions = dimensions_of(porting, &features);
    if (dimensions > MOST_SPATIAL_AXES)
        return refuse_layer(porting, "its input has more than five axes");
    int likeliest = porting->layer->wired.node ? 1 : MAX(porting->survey.spatial_rank, 1);
    module_begin(porting, "", "BatchNorm%dd(%" PRId64, dimensions ? dimensions : likeliest,
                 features.count);
    if (!dimensions)
        remark(porting, "or 1d, 2d or 3d, as its input needs");
    add_epsilon(porting);
    remark_on_channels(porting);
    if (porting->layer->blueprint.variety == VARIETY_STANDARDIZATION)
        remark(porting, "keep it in eval(), also while training");
    if (momentum)
        buffer_printf(&porting->call, ", momentum=%s", real_format(1 - momentum, 'g', 6).text);
    if (!scale && !shift)
        buffer_add_text(&porting->call, ", affine=False");
    else if (!add_features(porting, "weight", &features, scale, FILL_ONES) ||
             !add_features(porting, "bias", &features, shift, FILL_ZEROS))
        return false;
    return add_features(porting, "running_mean", &features, mean, FILL_ZEROS) &&
           add_features(porting, "running_var", &features, variance, FILL_ONES) &&
           add_counter(porting, "num_batches_tracked") && module_end(porting);
}

/* Its groups are runs of features, which another order would tear apart. */
static bool port_group_norm(struct porting *porting, const struct old_weight *scale,
                            const struct old_weight *shift)
{
    const struct tensor *tensor = (scale ? scale : shift)->tensor;
    struct features features = {.count = (int64_t)tensor->elements, .dtype = tensor->dtype};
    features.shape = (struct shape){.dims = &features.count, .rank = 1};
    int64_t groups = porting->layer->blueprint.groups;
    if (!groups)
        return refuse_layer(porting, "its number of groups is not known");
    module_begin(porting, "", "GroupNorm(%" PRId64 ", %" PRId64,
                 groups < 0 ? features.count : groups, features.count);
    add_epsilon(porting);
    remark_on_channels(porting);
    if (maps_are_flattened_to(porting->layer->wired.input, tensor->elements))
        keep_flattened_order(porting);
    return add_features(porting, "weight", &features, scale, FILL_ONES) &&
           add_features(porting, "bias", &features, shift, FILL_ZEROS) && module_end(porting);
}

bool port_norm(struct porting *porting)
{
    AUTO(buffer_free) struct buffer shape = {0};
    const struct blueprint *blueprint = &porting->layer->blueprint;
    const struct old_weight *scale = take_weight(porting, USE_SCALE, "");
    const struct old_weight *shift = take_weight(porting, USE_SHIFT, "");
    bool is_rms = blueprint->variety == VARIETY_RMS_NORM;
    struct features features;
    if (!scale && !shift)
        return refuse_layer(porting, "it has neither a scale nor a shift");
    if (blueprint->variety == VARIETY_GROUP_NORM)
        return port_group_norm(porting, scale, shift);
    if (!find_features(porting, scale ? scale : shift, blueprint->variety, &features))
        return false;
    shape_print(&shape, features.shape);
    module_begin(porting, "", "%sNorm(%s", is_rms ? "RMS" : "Layer", buffer_text(&shape));
    add_epsilon(porting);
    if (!blueprint->variety)
        remark(porting, "or %s, which smfs cannot tell from it here",
               shift ? "GroupNorm" : "RMSNorm");
    if (blueprint->is_on_inner_axes)
        remark(porting, "with the axes that it normalizes moved to the end");
    if (!shift && !is_rms)
        buffer_add_text(&porting->call, ", bias=False");
    return add_features(porting, "weight", &features, scale, FILL_ONES) &&
           (!shift || add_features(porting, "bias", &features, shift, FILL_ZEROS)) &&
           module_end(porting);
}

/* The slopes have the shape of the input, less the batch, and 1 on each shared axis. */
bool port_prelu(struct porting *porting)
{
    struct old_weight *slopes = porting->layer->weights;
    struct shape shape = slopes->tensor->shape;
    bool is_first = porting->layer->wired.input.order == CHANNELS_FIRST;
    struct features features;
    slopes->is_taken = true;
    if (shape.rank &&
        slopes->tensor->elements != (uint64_t)shape.dims[is_first ? 0 : shape.rank - 1])
        return refuse_layer(
            porting, "it has a slope for each position, and nn.PReLU has one for each channel");
    if (!find_features(porting, slopes, false, &features))
        return false;
    module_begin(porting, "", "PReLU(%" PRId64, features.count);
    return add_features(porting, "weight", &features, slopes, FILL_ZEROS) && module_end(porting);
}
