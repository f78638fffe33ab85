#include "formats/state_dict/scales.h"

enum direction {
    DOWN,
    ACROSS
};

/* An axis that is cut into blocks, of which the last may be short. */
struct cut {
    uint64_t extent;
    uint64_t count;
};

static bool is_cut_by(struct cut cut, json_int_t block)
{
    return block > 0 && divide_up(cut.extent, (uint64_t)block) == cut.count;
}

/* compressed-tensors may have several groups of layers, each with a block of its own. */
static uint64_t block_of_groups(json_t *groups, enum direction direction, struct cut cut)
{
    for (void *at = json_object_iter(groups); at; at = json_object_iter_next(groups, at)) {
        const json_t *weights = json_object_get(json_object_iter_value(at), "weights");
        const json_t *stated =
            json_array_get(json_object_get(weights, "block_structure"), direction);
        if (!stated && direction == ACROSS)
            stated = json_object_get(weights, "group_size");
        if (is_cut_by(cut, json_integer_value(stated)))
            return (uint64_t)json_integer_value(stated);
    }
    return 0;
}

/* Blocks divide the axis evenly, or are a power of two. 0 if those would be different blocks. */
static uint64_t only_likely_block(struct cut cut)
{
    uint64_t even = cut.extent % cut.count ? 0 : cut.extent / cut.count;
    uint64_t power = 1;
    while (divide_up(cut.extent, power) > cut.count)
        power *= 2;
    if (!is_cut_by(cut, (json_int_t)power))
        return even;
    return even && even != power ? 0 : power;
}

/* 0 if there is no telling. */
static uint64_t block_size(json_t *settings, enum direction direction, struct cut cut)
{
    if (cut.count == 1)
        return cut.extent;
    if (cut.count == cut.extent)
        return 1;
    const json_t *stated =
        json_array_get(json_object_get(settings, "weight_block_size"), direction);
    if (stated)
        return is_cut_by(cut, json_integer_value(stated)) ? (uint64_t)json_integer_value(stated)
                                                          : 0;
    uint64_t block = block_of_groups(json_object_get(settings, "config_groups"), direction, cut);
    return block ? block : only_likely_block(cut);
}

static struct cut cut_of(struct shape weight, struct shape scales, int axis)
{
    return (struct cut){.extent = (uint64_t)weight.dims[axis],
                        .count = (uint64_t)scales.dims[axis]};
}

/* A grid over the last two axes, for each matrix of a stack. */
static bool lay_out_grid(struct quantization *quantization, struct shape weight, json_t *settings)
{
    struct shape scales = quantization->scale_tensor->shape;
    int last = weight.rank - 1;
    if (weight.rank < 2 || scales.rank != weight.rank)
        return false;
    for (int axis = 0; axis < last - 1; axis++)
        if (scales.dims[axis] != weight.dims[axis])
            return false;
    quantization->axis = last;
    quantization->block_rows = block_size(settings, DOWN, cut_of(weight, scales, last - 1));
    quantization->block = block_size(settings, ACROSS, cut_of(weight, scales, last));
    return quantization->block_rows && quantization->block;
}

bool lay_out_scales(struct quantization *quantization, struct shape weight, json_t *settings)
{
    const struct tensor *scales = quantization->scale_tensor;
    quantization->count = scales->elements;
    quantization->offset = -0.0; /* adding the other zero would lose the sign of a code's */
    quantization->scales_are_exponents = scales->dtype == DTYPE_UINT8;
    bool are_numbers =
        tensor_dtype(scales)->kind == KIND_FLOAT || quantization->scales_are_exponents;
    if (!are_numbers || !scales->elements)
        return false;
    bool is_column = scales->shape.rank && scales->elements == (uint64_t)scales->shape.dims[0];
    if (scales->elements == 1)
        quantization->axis = -1;
    else if (is_column && scales->shape.dims[0] == weight.dims[0])
        quantization->axis = 0;
    else if (!lay_out_grid(quantization, weight, settings))
        return false;
    return quantization_fits(quantization, weight);
}
