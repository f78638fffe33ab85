#include "analysis/match/compare/part.h"

#include <float.h>

#define SMALLEST_DEVIATION 1e-7 /* Keras's Normalization layer divides by no less */

/* A sum, a square root, a division and a product, with room for an rsqrt that is a little off. */
#define STEPS_IN_SCALING 8

double scaling_factor(const struct scaling *scaling, uint64_t channel)
{
    double factor = scaling->constant;
    if (scaling->gamma)
        factor *= scaling->gamma->held[channel].value;
    if (!scaling->variance)
        return factor;
    double deviation = sqrt(scaling->variance->held[channel].value + scaling->epsilon);
    return factor / (deviation < SMALLEST_DEVIATION ? SMALLEST_DEVIATION : deviation);
}

double arithmetic_error(const struct weight *weight)
{
    /* Arithmetic in a 16-bit type is rounded once for several steps in float32. */
    double stored = weight && weight->tensor ? weight_rounding(weight).relative : 0;
    return stored > FLOAT32_ROUNDING ? stored / 2 : FLT_EPSILON / 2;
}

double scaling_error(const struct scaling *scaling)
{
    return scaling->variance_error + STEPS_IN_SCALING * MAX(arithmetic_error(scaling->gamma),
                                                            arithmetic_error(scaling->variance));
}

struct grid part_grid(const struct part *part)
{
    const struct weight *weight = part->weight;
    struct grid grid = {0};
    uint64_t stride = weight->elements;
    for (int axis = 0; axis < weight->rank; axis++) {
        uint64_t length = part->length && axis == part->axis ? part->length : weight->dims[axis];
        stride /= weight->dims[axis];
        if (length == 1 || (axis == 0 && part->is_in_block))
            continue;
        grid.dims[grid.rank] = length;
        grid.strides[grid.rank] = stride;
        grid.axes[grid.rank++] = weight->axes[axis];
    }
    return grid;
}

static void apply_scaling(const struct scaling *scaling, uint64_t first, size_t count,
                          struct real *reals)
{
    struct channels channels = scaling->channels;
    uint64_t channel = channel_of(channels, first);
    uint64_t left = channels.stride - first % channels.stride;
    double error = scaling_error(scaling);
    for (size_t i = 0; i < count;) {
        double factor = scaling_factor(scaling, channel);
        for (size_t end = i + MIN(left, count - i); i < end; i++) {
            reals[i].value *= factor;
            /* Converters flush what is too small for a normal float32 to zero. */
            reals[i].bound = reals[i].bound * fabs(factor) + fabs(reals[i].value) * error + FLT_MIN;
        }
        left = channels.stride;
        channel = channel + 1 == channels.count ? 0 : channel + 1;
    }
}

static void scale(const struct part *part, uint64_t first, size_t count, struct real *reals)
{
    for (size_t i = 0; i < COUNT_OF(part->scalings) && part->scalings[i]; i++)
        apply_scaling(part->scalings[i], first, count, reals);
}

struct real part_at(const struct part *part, uint64_t element)
{
    struct weight *weight = part->weight;
    struct real real;
    if (element == 0)
        real = weight->first;
    else if (element == weight->elements - 1)
        real = weight->last;
    else
        real = weight_at(weight, element);
    scale(part, element, 1, &real);
    return real;
}

bool part_read(const struct part *part, uint64_t first, size_t count, struct real *out)
{
    if (!weight_read(part->weight, first, count, out))
        return false;
    scale(part, first, count, out);
    return true;
}

void part_corners(const struct part *part, struct real *first, struct real *last)
{
    uint64_t end = part->elements ? part->elements - 1 : 0;
    if (part->length) {
        struct grid grid = part_grid(part);
        end = part->offset;
        for (int axis = 0; axis < grid.rank; axis++)
            end += (grid.dims[axis] - 1) * grid.strides[axis];
    }
    *first = part_at(part, part->offset);
    *last = part_at(part, end);
}

static bool is_bfloat16_of_llama_cpp(const struct weight *weight)
{
    return weight->tensor->dtype == DTYPE_BFLOAT16 && weight->hints.conversion.has_standard_names;
}

enum leeway leeway_between(const struct part *a, const struct part *b)
{
    if (are_stored_alike(a, b) && !dtype_is_read_as_float32(tensor_dtype(a->weight->tensor)))
        return is_bfloat16_of_llama_cpp(b->weight) ? LEEWAY_UNDERFLOW : LEEWAY_NONE;
    bool both_quantized = weight_is_quantized(a->weight) && weight_is_quantized(b->weight);
    return both_quantized ? LEEWAY_LARGER : LEEWAY_BOTH;
}

bool part_varies(const struct part *part)
{
    struct real first;
    struct real last;
    part_corners(part, &first, &last);
    return first.value != last.value;
}
