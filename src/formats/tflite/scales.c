/* A tensor's quantization: for the whole, for each channel, or for each block. */
#include "base/escape.h"
#include "formats/tflite/parser.h"
#include "tensor/quantization.h"

/* Its scales and zero points are other constants. */
struct blockwise {
    struct quantization quantization;
    struct span scales;
    struct span zero_points; /* empty if they are all 0 */
};

bool tflite_is_quantized(struct flat_table tensor, uint32_t dtype)
{
    struct flat_table table = flat_child(tensor, TENSOR_QUANTIZATION);
    struct flat_vector scales = flat_vector(table, QUANTIZATION_SCALES, sizeof(float));
    const struct dtype *type = dtype_of(dtype);
    /* Old converters left scales on floats, and wrote a scale of 0 for none. */
    if (!dtype_is_real_number(type) || (type->kind == KIND_FLOAT && type->size > 1))
        return false;
    return flat_number(table, QUANTIZATION_DETAILS_KIND, 1) != DETAILS_NONE || scales.count > 1 ||
           (scales.count && flat_float_at(scales, 0) != 0);
}

static const struct quantization *read_channels(struct tflite_parser *parser,
                                                struct flat_table table, struct shape shape)
{
    struct arena *arena = &parser->model->arena;
    struct flat_vector scales = flat_vector(table, QUANTIZATION_SCALES, sizeof(float));
    struct flat_vector zeros = flat_vector(table, QUANTIZATION_ZERO_POINTS, sizeof(int64_t));
    /* In old files a bias has its kernel's axis. */
    int32_t axis = shape.rank == 1 ? 0 : flat_int(table, QUANTIZATION_AXIS);
    struct quantization found = {.axis = scales.count == 1 ? -1 : axis, .count = scales.count};
    if (!quantization_fits(&found, shape) || (zeros.count > 1 && zeros.count != scales.count))
        return NULL;
    struct quantization *kept = parser_array(parser, arena, 1, sizeof *kept);
    double *scale_values = parser_array(parser, arena, scales.count, sizeof *scale_values);
    int64_t *zero_values = parser_array(parser, arena, scales.count, sizeof *zero_values);
    for (size_t i = 0; i < scales.count && !parser->buffer->failed; i++) {
        scale_values[i] = flat_float_at(scales, i);
        if (zeros.count)
            zero_values[i] = (int64_t)flat_number_at(zeros, i % zeros.count, sizeof(int64_t));
    }
    if (parser->buffer->failed)
        return NULL;
    *kept = found;
    kept->scales = scale_values;
    kept->zero_points = zero_values;
    return kept;
}

/* Blocks lie along the last axis, unless a shape is given for them. False if they span several. */
static bool find_block(struct flat_table details, struct shape shape, struct quantization *out)
{
    struct flat_vector extents = flat_vector(details, BLOCKWISE_SHAPE, sizeof(int32_t));
    int32_t size = extents.count ? 1 : flat_int(details, BLOCKWISE_SIZE);
    out->axis = shape.rank - 1;
    if (shape.rank < 1 || (extents.count && extents.count != (size_t)shape.rank))
        return false;
    for (size_t axis = 0; axis < extents.count; axis++) {
        if (flat_int_at(extents, axis) == 1)
            continue;
        if (size != 1)
            return false;
        size = flat_int_at(extents, axis);
        out->axis = (int)axis;
    }
    out->block = (uint64_t)size;
    return size > 0;
}

static const struct quantization *read_blocks(struct tflite_parser *parser,
                                              const struct tflite_subgraph *subgraph,
                                              struct flat_table details, struct shape shape)
{
    int32_t zeros_index = flat_int(details, BLOCKWISE_ZERO_POINTS);
    const struct tflite_tensor *scales =
        subgraph_tensor(subgraph, flat_int(details, BLOCKWISE_SCALES));
    const struct tflite_tensor *zeros = subgraph_tensor(subgraph, zeros_index);
    struct blockwise *kept = parser_array(parser, &parser->model->arena, 1, sizeof *kept);
    if (!kept || !scales || (zeros_index >= 0 && !(zeros && zeros->key.size)) ||
        !find_block(details, shape, &kept->quantization))
        return NULL;
    kept->scales = scales->key;
    kept->zero_points = zeros ? zeros->key : SPAN("");
    return &kept->quantization;
}

const struct quantization *tflite_quantization(struct tflite_parser *parser,
                                               const struct tflite_subgraph *subgraph,
                                               const struct tflite_tensor *tensor,
                                               struct shape shape)
{
    struct flat_table table = flat_child(tensor->table, TENSOR_QUANTIZATION);
    uint64_t kind = flat_number(table, QUANTIZATION_DETAILS_KIND, 1);
    if (!tensor->is_quantized)
        return NULL;
    if (kind == DETAILS_BLOCKWISE && subgraph)
        return read_blocks(parser, subgraph, flat_child(table, QUANTIZATION_DETAILS), shape);
    return kind == DETAILS_NONE ? read_channels(parser, table, shape) : NULL;
}

void tflite_link_blocks(struct tflite_parser *parser, struct tensor *tensor)
{
    if (!tensor->quantization || !tensor->quantization->block)
        return;
    struct blockwise *blockwise = (struct blockwise *)tensor->quantization;
    struct quantization *quantization = &blockwise->quantization;
    quantization->scale_tensor = tensor_find(parser->list.set, blockwise->scales);
    quantization->zero_point_tensor = tensor_find(parser->list.set, blockwise->zero_points);
    if (quantization->scale_tensor) {
        quantization->count = quantization->scale_tensor->elements;
        if (quantization_fits(quantization, tensor->shape))
            return;
    }
    tflite_leave_undecoded(parser, tensor);
}

void tflite_leave_undecoded(struct tflite_parser *parser, struct tensor *tensor)
{
    const char *path = parser->list.set->path;
    tensor->quantization = NULL;
    tensor->undecoded = UNDECODED_SCALES_UNREAD;
    problems_report(
        &parser->model->problems, SEVERITY_WARNING, PROBLEM_UNKNOWN_QUANTIZATION, path,
        "%s: tensor %s has scales that do not fit its shape, or of a kind that smfs does "
        "not know, so only its integers can be read; convert the model again",
        path, show(tensor->key).text);
}
