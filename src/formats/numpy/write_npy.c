#include "formats/numpy/write_npy.h"

#include "base/limits.h"
#include "tensor/strings.h"
#include "tensor/widen.h"

#include <inttypes.h>

#define HEADER_ALIGNMENT 64
#define GROWTH_DIGITS 21 /* NumPy leaves room for the first axis to grow */
#define ELEMENTS_PER_STEP 16384

bool npy_can_hold(const struct tensor *tensor)
{
    return tensor_dtype(tensor)->npy || tensor->dtype == DTYPE_STRING;
}

static void print_header(struct buffer *out, const struct tensor *tensor, uint64_t element_size)
{
    struct shape shape = tensor->shape;
    size_t first_axis_digits = GROWTH_DIGITS;
    buffer_add_span(out, SPAN("\x93NUMPY\1\0..{'descr': '"));
    if (tensor->dtype == DTYPE_STRING)
        buffer_printf(out, "|S%" PRIu64, element_size);
    else
        buffer_add_text(out, tensor_dtype(tensor)->npy);
    buffer_add_text(out, "', 'fortran_order': False, 'shape': (");
    for (int axis = 0; axis < shape.rank; axis++) {
        size_t start = out->size;
        buffer_add_text(out, axis ? ", " : "");
        buffer_add_decimal(out, (uint64_t)shape.dims[axis]);
        if (!axis)
            first_axis_digits = out->size - start;
    }
    buffer_add_text(out, shape.rank == 1 ? ",), }" : "), }");
    buffer_add_repeated(out, ' ', GROWTH_DIGITS - first_axis_digits);
    buffer_add_repeated(out, ' ', HEADER_ALIGNMENT - (out->size + 1) % HEADER_ALIGNMENT);
    buffer_add_char(out, '\n');
    if (!out->failed)
        memcpy(out->data + 8, &(uint16_t){(uint16_t)(out->size - 10)}, sizeof(uint16_t));
}

static bool read_widened(const struct tensor *tensor, struct overlap wanted, struct error *error)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    size_t wide_size = npy_element_size(dtype);
    struct window window = window_on(wanted.offset, wanted.out, wanted.size);
    uint64_t first = wanted.offset / wide_size;
    uint64_t end = divide_up(window.end, wide_size);
    char stored[ELEMENTS_PER_STEP * sizeof(uint16_t)];
    char wide[ELEMENTS_PER_STEP * sizeof(float)];
    for (window.position = first * wide_size; first < end; first += ELEMENTS_PER_STEP) {
        size_t count = MIN(end - first, ELEMENTS_PER_STEP);
        if (!tensor_read(tensor, first * dtype->size, stored, count * dtype->size, error))
            return false;
        widen_to_npy(dtype, stored, count, wide);
        window_put(&window, (struct span){wide, count * wide_size});
    }
    return true;
}

static bool read_padded_strings(const struct tensor *tensor, uint64_t width, struct overlap wanted,
                                struct error *error)
{
    AUTO(string_reader_free) struct string_reader strings = {.tensor = tensor};
    struct window window = window_on(wanted.offset, wanted.out, wanted.size);
    uint64_t element = wanted.offset / width;
    for (window.position = element * width; !window_is_full(&window); element++) {
        if (!string_seek(&strings, element, error))
            return false;
        struct overlap part = window_claim(&window, strings.string.size);
        if (!string_read(&strings, part.offset, part.out, part.size, error))
            return false;
        window_fill(&window, 0, width - strings.string.size);
    }
    return true;
}

static bool measure_element(const struct tensor *tensor, uint64_t *size, struct error *error)
{
    struct string_totals totals;
    uint64_t whole;
    *size = npy_element_size(tensor_dtype(tensor));
    if (tensor->dtype != DTYPE_STRING)
        return tensor_size(tensor, &whole, error);
    if (!strings_measure(tensor, &totals, error))
        return false;
    *size = MAX(totals.longest, 1);
    return (multiply_fits(*size, tensor->elements, &whole) && whole <= LIMIT_TENSOR_BYTES) ||
           fail(error, ERROR_LIMIT,
                "%s: strings padded to their longest would pass 1 PiB; read value.raw instead",
                tensor->set->path);
}

bool npy_put(const struct tensor *tensor, struct window *window, struct error *error)
{
    AUTO(buffer_free) struct buffer header = {0};
    uint64_t element_size;
    if (!measure_element(tensor, &element_size, error))
        return false;
    print_header(&header, tensor, element_size);
    if (!window_flush(window, &header, error))
        return false;
    struct overlap wanted = window_claim(window, tensor->elements * element_size);
    if (!wanted.size)
        return true;
    if (tensor->dtype == DTYPE_STRING)
        return read_padded_strings(tensor, element_size, wanted, error);
    if (npy_is_widened(tensor_dtype(tensor)))
        return read_widened(tensor, wanted, error);
    return tensor_read(tensor, wanted.offset, wanted.out, wanted.size, error);
}
