#include "tensor/quantization.h"

#include "base/interrupt.h"
#include "tensor/widen.h"

#include <math.h>

#define ELEMENTS_PER_READ 8192
#define SCALES_PER_READ 1024

static void fill(double *out, size_t count, double value)
{
    for (size_t i = 0; i < count; i++)
        out[i] = value;
}

static bool read_as_stored(const struct tensor *tensor, uint64_t first, size_t count, double *out,
                           struct error *error)
{
    uint64_t stored[ELEMENTS_PER_READ];
    size_t size = tensor->element_size;
    for (size_t done = 0; done < count; done += ELEMENTS_PER_READ) {
        size_t step = MIN(count - done, ELEMENTS_PER_READ);
        if (!keep_going(error) ||
            !tensor_read(tensor, (first + done) * size, stored, step * size, error))
            return false;
        widen_to_doubles(tensor_dtype(tensor), stored, step, out + done);
    }
    return true;
}

bool quantization_scales(const struct quantization *quantization, uint64_t first, size_t count,
                         double *out, struct error *error)
{
    double factor;
    if (quantization->scales) {
        memcpy(out, quantization->scales + first, count * sizeof *out);
        return true;
    }
    if (!read_as_stored(quantization->scale_tensor, first, count, out, error))
        return false;
    for (size_t i = 0; quantization->scales_are_exponents && i < count; i++)
        out[i] = out[i] == UINT8_MAX ? NAN : ldexp(1, (int)out[i] - INT8_MAX);
    if (!quantization->factor_tensor)
        return true;
    if (!read_as_stored(quantization->factor_tensor, 0, 1, &factor, error))
        return false;
    for (size_t i = 0; i < count; i++)
        out[i] = (float)(out[i] * factor);
    return true;
}

bool quantization_zero_points(const struct quantization *quantization, uint64_t first, size_t count,
                              double *out, struct error *error)
{
    const struct tensor *tensor = quantization->zero_point_tensor;
    double shared = 0;
    if (quantization->zero_points) {
        for (size_t i = 0; i < count; i++)
            out[i] = (double)quantization->zero_points[first + i];
        return true;
    }
    if (tensor && tensor->elements != 1)
        return read_as_stored(tensor, first, count, out, error);
    if (tensor && !read_as_stored(tensor, 0, 1, &shared, error))
        return false;
    fill(out, count, shared);
    return true;
}

static bool can_hold(const struct tensor *tensor, uint64_t count)
{
    return tensor->elements == count && dtype_is_real_number(tensor_dtype(tensor));
}

/* Which row of the scales a row of elements has, both counted through the whole tensor. */
static uint64_t row_of_scales(const struct quantization *quantization, struct shape shape,
                              uint64_t row)
{
    if (quantization->block_rows <= 1)
        return row;
    uint64_t rows = (uint64_t)shape.dims[quantization->axis - 1];
    return row / rows * divide_up(rows, quantization->block_rows) +
           row % rows / quantization->block_rows;
}

bool quantization_fits(const struct quantization *quantization, struct shape shape)
{
    const struct tensor *zero_points = quantization->zero_point_tensor;
    uint64_t count = quantization->count;
    uint64_t elements;
    if ((quantization->scale_tensor && !can_hold(quantization->scale_tensor, count)) ||
        (quantization->factor_tensor && !can_hold(quantization->factor_tensor, 1)) ||
        (zero_points && !can_hold(zero_points, count) && !can_hold(zero_points, 1)))
        return false;
    if (quantization->axis < 0)
        return count == 1 && !quantization->block;
    if (quantization->axis >= shape.rank || shape.dims[quantization->axis] <= 0)
        return false;
    uint64_t extent = (uint64_t)shape.dims[quantization->axis];
    if (!quantization->block)
        return count == extent;
    return shape_elements(shape, &elements) && (elements || !count) &&
           count == row_of_scales(quantization, shape, elements / extent) *
                        divide_up(extent, quantization->block);
}

/* Neighbouring elements that share a scale, or whose scales are neighbours too. */
struct run {
    uint64_t scale; /* the number of the first one's */
    uint64_t length;
    bool is_shared;
};

/* `stride` is the number of elements from one index on the axis to the next. */
static struct run run_at(const struct tensor *tensor, uint64_t stride, uint64_t element)
{
    const struct quantization *quantization = tensor->quantization;
    if (quantization->axis < 0)
        return (struct run){0, tensor->elements - element, true};
    uint64_t extent = (uint64_t)tensor->shape.dims[quantization->axis];
    uint64_t block = quantization->block;
    uint64_t index = element / stride % extent;
    uint64_t within = element % stride;
    if (!block)
        return stride == 1 ? (struct run){index, extent - index, false}
                           : (struct run){index, stride - within, true};
    uint64_t row = row_of_scales(quantization, tensor->shape, element / stride / extent);
    uint64_t number = row * divide_up(extent, block) + index / block;
    return stride == 1 ? (struct run){number, MIN(block - index % block, extent - index), true}
                       : (struct run){number * stride + within, stride - within, false};
}

/* Some of a quantization's, at hand. */
struct parameters {
    uint64_t first;
    size_t count;
    double scales[SCALES_PER_READ];
    double zero_points[SCALES_PER_READ];
};

/* Makes sure that they include that one. No more than `most` are worth reading. */
static bool load_parameters(struct parameters *held, const struct quantization *quantization,
                            uint64_t wanted, size_t most, struct error *error)
{
    if (wanted - held->first < held->count)
        return true;
    most = MIN(most, SCALES_PER_READ);
    held->first = quantization->count <= most ? 0 : wanted;
    held->count = MIN(most, quantization->count - held->first);
    return quantization_scales(quantization, held->first, held->count, held->scales, error) &&
           quantization_zero_points(quantization, held->first, held->count, held->zero_points,
                                    error);
}

typedef void run_function(double *values, struct run run, const double *scales,
                          const double *zero_points, double offset);

VECTORISED static void dequantize(double *restrict values, struct run run,
                                  const double *restrict scales, const double *restrict zero_points,
                                  double offset)
{
    if (run.is_shared)
        for (size_t i = 0; i < run.length; i++)
            values[i] = (values[i] - *zero_points) * *scales + offset;
    else
        for (size_t i = 0; i < run.length; i++)
            values[i] = (values[i] - zero_points[i]) * scales[i] + offset;
}

static void note_steps(double *values, struct run run, const double *scales,
                       const double *zero_points, double offset)
{
    for (size_t i = 0; i < run.length; i++)
        values[i] = fabs(scales[run.is_shared ? 0 : i]);
}

static bool apply_to_runs(const struct tensor *tensor, uint64_t first, size_t count, double *values,
                          run_function *apply, struct error *error)
{
    const struct quantization *quantization = tensor->quantization;
    struct parameters held = {0};
    uint64_t stride = 1;
    for (int axis = quantization->axis + 1; axis < tensor->shape.rank; axis++)
        stride *= (uint64_t)tensor->shape.dims[axis];
    for (size_t done = 0; done < count;) {
        struct run run = run_at(tensor, stride, first + done);
        size_t left = count - done;
        size_t needed = run.is_shared && run.length >= left ? 1 : left;
        if (!load_parameters(&held, quantization, run.scale, needed, error))
            return false;
        size_t at = run.scale - held.first;
        run.length = MIN(run.length, run.is_shared ? left : MIN(left, held.count - at));
        apply(values + done, run, held.scales + at, held.zero_points + at, quantization->offset);
        done += run.length;
    }
    return true;
}

static bool make_real(const struct tensor *tensor, uint64_t first, size_t count, double *out,
                      struct error *error)
{
    if (!tensor->quantization)
        return true;
    if (!apply_to_runs(tensor, first, count, out, dequantize, error))
        return false;
    for (size_t i = 0; tensor->quantization->stands_for_integers && i < count; i++)
        out[i] = floor(out[i] + 0.5);
    return true;
}

bool reals_read(const struct tensor *tensor, uint64_t first, size_t count, double *out,
                struct error *error)
{
    return read_as_stored(tensor, first, count, out, error) &&
           make_real(tensor, first, count, out, error);
}

bool reals_from_stored(const struct tensor *tensor, const void *stored, uint64_t first,
                       size_t count, double *out, struct error *error)
{
    widen_to_doubles(tensor_dtype(tensor), stored, count, out);
    return make_real(tensor, first, count, out, error);
}

bool reals_read_steps(const struct tensor *tensor, uint64_t first, size_t count, double *out,
                      struct error *error)
{
    if (tensor->quantization)
        return apply_to_runs(tensor, first, count, out, note_steps, error);
    fill(out, count, 1);
    return true;
}
