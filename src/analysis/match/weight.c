#include "analysis/match/weight.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "base/thread.h"
#include "tensor/quantization.h"
#include "tensor/widen.h"

#include <float.h>

#define REALS_PER_READ 4096
#define USUAL_ERRORS_IN_ELEMENT 4 /* only for the search, since blocks are judged by their runs */
#define SMALL_WEIGHT 256 /* one read of all its elements costs about as much as one of a few */

bool weight_fail(struct weight *weight, struct error *error)
{
    struct workspace *work = weight->work;
    if (!error_is_permanent(error))
        return workspace_fail(work, error);
    HOLD(&work->lock);
    if (!weight->fault)
        weight->fault = arena_fault(work->arena, error);
    if (!weight->fault)
        workspace_fail(work, error);
    return false;
}

size_t weight_element_size(const struct weight *weight)
{
    return weight->tensor->element_size / dtype_parts(tensor_dtype(weight->tensor));
}

/* Measured with ggml's quantizers. The ternary types are meant for weights that are ternary. */
static const double usual_errors[DTYPE_COUNT] = {
    [DTYPE_Q8_0] = 0.0054, [DTYPE_Q6_K] = 0.018,  [DTYPE_Q5_K] = 0.036,   [DTYPE_Q5_1] = 0.038,
    [DTYPE_Q5_0] = 0.043,  [DTYPE_Q4_K] = 0.072,  [DTYPE_IQ4_NL] = 0.077, [DTYPE_IQ4_XS] = 0.077,
    [DTYPE_Q4_1] = 0.078,  [DTYPE_Q4_0] = 0.086,  [DTYPE_NVFP4] = 0.11,   [DTYPE_MXFP4] = 0.12,
    [DTYPE_Q3_K] = 0.15,   [DTYPE_IQ3_S] = 0.17,  [DTYPE_IQ3_XXS] = 0.21, [DTYPE_IQ2_S] = 0.27,
    [DTYPE_Q2_K] = 0.30,   [DTYPE_IQ2_XS] = 0.30, [DTYPE_IQ2_XXS] = 0.34, [DTYPE_IQ1_S] = 0.49,
    [DTYPE_IQ1_M] = 0.58,  [DTYPE_Q1_0] = 0.60,   [DTYPE_TQ1_0] = 0.81,   [DTYPE_TQ2_0] = 0.81,
};

double usual_error(const struct weight *weight)
{
    return weight_has_blocks(weight) ? usual_errors[weight->tensor->dtype] : 0;
}

struct rounding weight_rounding(const struct weight *weight)
{
    const struct dtype *dtype = tensor_dtype(weight->tensor);
    if (dtype->kind != KIND_FLOAT && dtype->kind != KIND_COMPLEX)
        return (struct rounding){0};
    if (weight_has_blocks(weight))
        return (struct rounding){.relative = USUAL_ERRORS_IN_ELEMENT * usual_error(weight),
                                 .smallest = weight->magnitude};
    /* Many writers make a bfloat16 by cutting a float32 short, which loses almost a whole step. */
    if (weight->tensor->dtype == DTYPE_BFLOAT16)
        return (struct rounding){.relative = 0x1p-7 - 0x1p-23, .smallest = FLT_MIN};
    /* ONNX's converters raise what is too small for a float16 to 1e-7, which is two steps. */
    if (weight->tensor->dtype == DTYPE_FLOAT16)
        return (struct rounding){.relative = 0x1p-11, .smallest = 0x1p-12};
    if (weight_element_size(weight) == sizeof(double))
        return (struct rounding){.relative = DBL_EPSILON / 2, .smallest = DBL_MIN};
    /* Converters compute in float32, and the order of their steps changes the last bits. */
    if (weight_element_size(weight) == sizeof(float))
        return (struct rounding){.relative = FLOAT32_ROUNDING,
                                 .smallest = MAX(weight->magnitude, FLT_MIN)};
    return (struct rounding){.relative = ldexp(0.5, -dtype->bits),
                             .smallest = ldexp(1, 1 - dtype->bias)};
}

bool weight_read_stored(struct weight *weight, uint64_t first, size_t count, void *out)
{
    struct error error;
    size_t size = weight_element_size(weight);
    if (!keep_going(&error) ||
        !tensor_read(weight->tensor, first * size, out, count * size, &error))
        return weight_fail(weight, &error);
    return true;
}

static bool read_quantized(struct weight *weight, uint64_t first, size_t count, struct real *out)
{
    double values[REALS_PER_READ];
    double steps[REALS_PER_READ];
    struct error error;
    if (!reals_read(weight->tensor, first, count, values, &error) ||
        !reals_read_steps(weight->tensor, first, count, steps, &error))
        return weight_fail(weight, &error);
    struct rounding rounding = weight_rounding(weight);
    for (size_t i = 0; i < count; i++) {
        double step = steps[i];
        if (rounding.relative && step)
            step *= rounding_at(rounding, values[i] / step);
        /* Quantizers give a scale of 1 to what is all zeros. Any small weight is within that. */
        else if (step == 1 && values[i] == 0)
            step = FLT_EPSILON;
        /* Quantizers work in float32, which is coarser than the steps of a large int32. */
        out[i] =
            (struct real){.value = values[i], .bound = step + 2 * FLT_EPSILON * fabs(values[i])};
    }
    return true;
}

static void widen_to_reals(const struct weight *weight, const void *stored, size_t count,
                           struct real *out)
{
    double values[REALS_PER_READ];
    struct rounding rounding = weight_rounding(weight);
    widen_to_doubles(tensor_dtype(weight->tensor), stored, count, values);
    for (size_t i = 0; i < count; i++)
        out[i] = (struct real){.value = values[i], .bound = rounding_at(rounding, values[i])};
}

static bool read_plain(struct weight *weight, uint64_t first, size_t count, struct real *out)
{
    uint64_t stored[REALS_PER_READ];
    if (!weight_read_stored(weight, first, count, stored))
        return false;
    widen_to_reals(weight, stored, count, out);
    return true;
}

bool weight_read(struct weight *weight, uint64_t first, size_t count, struct real *out)
{
    if (weight->held) {
        memcpy(out, weight->held + first, count * sizeof *out);
        return true;
    }
    for (size_t done = 0; done < count; done += REALS_PER_READ) {
        size_t some = MIN(count - done, REALS_PER_READ);
        bool is_read = weight_is_plain(weight)
                           ? read_plain(weight, first + done, some, out + done)
                           : read_quantized(weight, first + done, some, out + done);
        if (!is_read)
            return false;
    }
    return true;
}

struct real weight_at(struct weight *weight, uint64_t element)
{
    struct real real = {.value = NAN};
    if (weight->held)
        return weight->held[element];
    if (weight->fault)
        return real;
    if (weight_is_quantized(weight)) {
        read_quantized(weight, element, 1, &real);
        return real;
    }

    /* Scattered reads that count towards a checksum would cost a further pass over the tensor. */
    uint64_t stored[LARGEST_ELEMENT / sizeof(uint64_t)];
    size_t parts = dtype_parts(tensor_dtype(weight->tensor));
    struct error error;
    if (tensor_read_elements(weight->tensor, element / parts, 1, stored, VERIFY_NEVER, &error))
        widen_to_reals(weight, (char *)stored + element % parts * weight_element_size(weight), 1,
                       &real);
    else
        weight_fail(weight, &error);
    return real;
}

bool weight_hold(struct weight *weight)
{
    struct workspace *work = weight->work;
    if (weight->held || weight->fault || weight->elements > LIMIT_MATCH_CHANNELS ||
        work->held_bytes > LIMIT_MATCH_HELD_BYTES)
        return weight->held;
    struct real *reals = WORKSPACE_NEW(work, struct real, weight->elements);
    work->held_bytes += weight->elements * sizeof *reals;
    if (reals && weight_read(weight, 0, weight->elements, reals))
        weight->held = reals;
    return weight->held;
}

void brief_hold_begin(struct brief_hold *hold, struct weight *weight)
{
    hold->weight = NULL;
    if (weight->held || weight->fault || weight->elements > COUNT_OF(hold->reals))
        return;
    if (!weight_read(weight, 0, weight->elements, hold->reals))
        return;
    hold->weight = weight;
    weight->held = hold->reals;
}

void brief_hold_end(struct brief_hold *hold)
{
    if (hold->weight)
        hold->weight->held = NULL;
}

bool weight_is_constant(struct weight *weight)
{
    if (weight->first.value != weight->last.value || !weight_hold(weight))
        return false;
    for (uint64_t i = 1; i < weight->elements; i++)
        if (weight->held[i].value != weight->first.value)
            return false;
    return true;
}

bool weight_is_all(struct weight *weight, double value)
{
    return weight->first.value == value && weight_is_constant(weight);
}

static void add_axis(struct weight *weight, int axis, uint64_t length)
{
    if (length < 2)
        return;
    if (weight->rank == MOST_AXES) {
        weight->dims[MOST_AXES - 1] *= length;
        return;
    }
    weight->axes[weight->rank] = axis;
    weight->dims[weight->rank++] = length;
}

/* An element of a bias may be what is left of larger terms, and so has the rounding of those. */
static void note_magnitude(struct weight *weight)
{
    bool may_be_bias = weight->hints.job == JOB_BIAS || weight->hints.job == JOB_UNKNOWN;
    if (!may_be_bias || weight->rank != 1 || weight->tensor->dtype != DTYPE_FLOAT32)
        return;
    struct real reals[SMALL_WEIGHT] = {0};
    size_t count = MIN(weight->elements, COUNT_OF(reals));
    if (!weight_read(weight, 0, count, reals))
        return;
    double lowest = 0;
    double highest = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = MIN(reals[i].value, lowest);
        highest = MAX(reals[i].value, highest);
    }
    double magnitude = MIN(-lowest, highest);
    weight->magnitude = isfinite(magnitude) ? magnitude : 0;
}

/* An element of a block has the error of its largest neighbours. The search goes by the corners. */
static void note_magnitude_of_blocks(struct weight *weight)
{
    float values[2 * SMALL_WEIGHT] = {0};
    size_t count = MIN(weight->elements, SMALL_WEIGHT);
    if (!weight_read_stored(weight, 0, count, values) ||
        !weight_read_stored(weight, weight->elements - count, count, values + count))
        return;
    for (size_t i = 0; i < 2 * count; i++)
        if (isfinite(values[i]))
            weight->magnitude = MAX(weight->magnitude, fabsf(values[i]));
}

void weight_init(struct weight *weight, struct workspace *work, const struct tensor *tensor,
                 struct span path, struct weight_hints hints)
{
    size_t parts = dtype_parts(tensor_dtype(tensor));
    *weight = (struct weight){.work = work,
                              .tensor = tensor,
                              .path = path,
                              .hints = hints,
                              .elements = tensor->elements * parts,
                              .fault = tensor->fault,
                              .finding.verdict = VERDICT_MISSING};
    if (weight->fault || !weight->elements)
        return;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        add_axis(weight, axis, (uint64_t)tensor->shape.dims[axis]);
    add_axis(weight, tensor->shape.rank, parts);
    if (weight_has_blocks(weight))
        note_magnitude_of_blocks(weight);
    else
        note_magnitude(weight);
    if (weight->elements <= SMALL_WEIGHT && work->held_bytes < LIMIT_MATCH_HELD_BYTES / 4)
        weight_hold(weight);
    weight->first = weight_at(weight, 0);
    weight->last = weight_at(weight, weight->elements - 1);
}

struct weight weight_computed(struct workspace *work, const struct real *reals, uint64_t count)
{
    struct weight weight = {.work = work,
                            .path = SPAN(""),
                            .hints.scope = SPAN(""),
                            .elements = count,
                            .first = reals[0],
                            .last = reals[count - 1],
                            .held = reals,
                            .finding.verdict = VERDICT_MISSING};
    add_axis(&weight, 0, count);
    return weight;
}
