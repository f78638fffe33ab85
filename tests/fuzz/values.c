#include "values.h"

#include "fuzz.h"
#include "tensor/quantization.h"
#include "tensor/widen.h"

#include <math.h>

#define MOST_BYTES (256 * KIB)

void values_free(struct values *values)
{
    buffer_free(&values->bytes);
    buffer_free(&values->numbers);
}

static void *extend(struct buffer *buffer, size_t size)
{
    buffer_add_repeated(buffer, 0, size + 1); /* so that an empty one has an address too */
    REQUIRE(!buffer->failed);
    buffer->size = size;
    return buffer->data;
}

bool values_read(struct values *values, const struct tensor *tensor)
{
    struct error error;
    uint64_t size;
    budget_start_command();
    if (tensor_cost(tensor) > MOST_BYTES || !tensor_size(tensor, &size, &error) ||
        size > MOST_BYTES || !tensor_read(tensor, 0, extend(&values->bytes, size), size, &error))
        return false;
    const struct dtype *dtype = tensor_dtype(tensor);
    values->has_numbers = dtype->size;
    if (!values->has_numbers)
        return true;
    size_t count = tensor->elements * dtype_parts(dtype);
    double *numbers = extend(&values->numbers, count * sizeof *numbers);
    if (tensor->quantization && !values->keeps_codes)
        return reals_from_stored(tensor, values->bytes.data, 0, count, numbers, &error);
    widen_to_doubles(dtype, values->bytes.data, count, numbers);
    return true;
}

int number_order(const void *a, const void *b)
{
    double x = *(const double *)a;
    double y = *(const double *)b;
    if (isnan(x) || isnan(y))
        return ORDER(!!isnan(x), !!isnan(y));
    return ORDER(x, y);
}

bool values_equal(const struct values *a, const struct values *b)
{
    if (!a->has_numbers || !b->has_numbers)
        return span_equal(buffer_span(&a->bytes), buffer_span(&b->bytes));
    if (a->numbers.size != b->numbers.size)
        return false;
    for (size_t at = 0; at < a->numbers.size; at += sizeof(double))
        if (number_order(a->numbers.data + at, b->numbers.data + at))
            return false;
    return true;
}
