/* text/PATH.txt: a line for each element, its index and then its value. */
#include "base/escape.h"
#include "base/limits.h"
#include "base/real.h"
#include "tensor/strings.h"
#include "tensor/widen.h"
#include "view/views.h"

#include <math.h>

#define ELEMENTS_PER_STEP ((size_t)2048)
#define STRING_BYTES_PER_STEP (4 * KIB)

#define FLOAT16_DIGITS 5
#define FLOAT32_DIGITS 9
#define FLOAT64_WIDTH 24 /* "-1.2345678901234567e-308" */

/* The start of a line: "12,345", and spaces up to the width of the last index and one more. */
struct index_text {
    struct shape shape;
    size_t width;
    size_t size; /* without the spaces */
    int64_t index[LIMIT_RANK];
    char text[LIMIT_RANK * 21];
};

static void index_print(struct index_text *line)
{
    struct buffer text = {.data = line->text, .capacity = sizeof line->text};
    for (int axis = 0; axis < line->shape.rank; axis++) {
        buffer_add_text(&text, axis ? "," : "");
        buffer_add_decimal(&text, (uint64_t)line->index[axis]);
    }
    line->size = text.size;
    if (line->width > text.size)
        memset(line->text + text.size, ' ', line->width - text.size);
}

static void index_seek(struct index_text *line, uint64_t element)
{
    shape_unravel(line->shape, element, line->index);
    index_print(line);
}

static void index_start(struct index_text *line, const struct tensor *tensor)
{
    line->shape = tensor->shape;
    line->width = 0;
    index_seek(line, MAX(tensor->elements, 1) - 1);
    line->width = line->shape.rank ? line->size + 1 : 0;
}

/* Most steps change a digit or two, and need no printing. */
static inline void index_advance(struct index_text *line)
{
    int axis = line->shape.rank - 1;
    if (axis < 0)
        return;
    if (++line->index[axis] < line->shape.dims[axis]) {
        for (char *digit = line->text + line->size; digit-- > line->text && *digit != ',';) {
            if (++*digit <= '9')
                return;
            *digit = '0';
        }
    }
    for (; axis > 0 && line->index[axis] == line->shape.dims[axis]; axis--) {
        line->index[axis] = 0;
        line->index[axis - 1]++;
    }
    index_print(line);
}

static size_t real_width(const struct dtype *dtype)
{
    if (dtype->size / dtype_parts(dtype) == sizeof(double))
        return FLOAT64_WIDTH;
    return SCIENTIFIC_WIDTH(dtype == dtype_of(DTYPE_FLOAT16) ? FLOAT16_DIGITS : FLOAT32_DIGITS);
}

static size_t value_width(const struct dtype *dtype)
{
    static const size_t integer_widths[] = {[1] = 4, [2] = 6, [4] = 11, [8] = 20};
    if (dtype->kind == KIND_FLOAT)
        return real_width(dtype);
    return dtype->kind == KIND_COMPLEX ? 2 * real_width(dtype) + 1 : integer_widths[dtype->size];
}

static void align_right(char *out, size_t width, struct span text)
{
    memset(out, ' ', width - text.size);
    memcpy(out + width - text.size, text.data, text.size);
}

/* As Python reads it: 1.5e+00-2.0e+00j. */
static void print_complex(char *out, size_t width, const double *parts, int precision)
{
    char text[2 * sizeof(struct real_text)];
    char *end = stpcpy(text, real_format(parts[0], 'e', precision).text);
    *end++ = signbit(parts[1]) && !isnan(parts[1]) ? '-' : '+';
    stpcpy(stpcpy(end, real_format(fabs(parts[1]), 'e', precision).text), "j");
    align_right(out, width, span_of(text));
}

static void print_integer(char *out, size_t width, __int128 value)
{
    char digits[24];
    struct buffer text = {.data = digits, .capacity = sizeof digits};
    buffer_add_text(&text, value < 0 ? "-" : "");
    buffer_add_decimal(&text, (uint64_t)(value < 0 ? -value : value));
    align_right(out, width, buffer_span(&text));
}

/* Writes each value into its line; those are `stride` bytes apart. */
static void print_values(const struct dtype *dtype, const char *stored, size_t count, char *out,
                         size_t stride)
{
    size_t width = value_width(dtype);
    if (dtype->kind != KIND_FLOAT && dtype->kind != KIND_COMPLEX) {
        for (size_t i = 0; i < count; i++)
            print_integer(out + i * stride, width, widen_integer(dtype, stored + i * dtype->size));
        return;
    }
    double numbers[2 * ELEMENTS_PER_STEP];
    bool is_double = real_width(dtype) == FLOAT64_WIDTH;
    int digits = is_double ? 17 : (int)(real_width(dtype) - SCIENTIFIC_WIDTH(0));
    widen_to_doubles(dtype, stored, count * dtype_parts(dtype), numbers);
    for (size_t i = 0; i < count; i++, out += stride) {
        if (dtype->kind == KIND_COMPLEX)
            print_complex(out, width, &numbers[2 * i], digits - 1);
        else if (is_double)
            align_right(out, width, span_of(real_format(numbers[i], 'e', digits - 1).text));
        else
            float_scientific(out, (float)numbers[i], digits);
    }
}

static bool read_numbers(const struct tensor *tensor, struct window window, struct error *error)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    struct index_text index;
    index_start(&index, tensor);
    size_t line_size = index.width + value_width(dtype) + 1;
    uint64_t first = window.start / line_size;
    uint64_t end = divide_up(window.end, line_size);
    AUTO(free_pointer) char *stored = malloc(ELEMENTS_PER_STEP * (dtype->size + line_size));
    if (!stored)
        return fail_memory(error);
    char *lines = stored + ELEMENTS_PER_STEP * dtype->size;

    index_seek(&index, first);
    for (window.position = first * line_size; first < end; first += ELEMENTS_PER_STEP) {
        size_t count = MIN(end - first, ELEMENTS_PER_STEP);
        if (!tensor_read(tensor, first * dtype->size, stored, count * dtype->size, error))
            return false;
        print_values(dtype, stored, count, lines + index.width, line_size);
        for (char *line = lines; line < lines + count * line_size; line += line_size) {
            memcpy(line, index.text, index.width);
            line[line_size - 1] = '\n';
            index_advance(&index);
        }
        window_put(&window, (struct span){lines, count * line_size});
    }
    return true;
}

struct string_writer {
    struct string_reader strings;
    struct index_text index;
    struct buffer text;
};

static void string_writer_free(struct string_writer *writer)
{
    string_reader_free(&writer->strings);
    buffer_free(&writer->text);
}

/* A long string takes many steps, so that a read can start within it. */
static bool put_string(void *context, struct row_cursor *cursor, struct window *window,
                       struct error *error)
{
    struct string_writer *writer = context;
    if (!string_seek(&writer->strings, cursor->row, error))
        return false;
    if (cursor->part == 0) {
        index_seek(&writer->index, cursor->row);
        buffer_add(&writer->text, writer->index.text, writer->index.width);
        buffer_add_char(&writer->text, '"');
    }
    char bytes[STRING_BYTES_PER_STEP + 1];
    struct span part = {bytes, MIN(writer->strings.string.size - cursor->part, sizeof bytes)};
    if (!string_read(&writer->strings, cursor->part, bytes, part.size, error))
        return false;
    part.size = cut_between_characters(part, STRING_BYTES_PER_STEP);
    escape(&writer->text, part, ESCAPE_QUOTED);
    cursor->part += part.size;
    if (cursor->part == writer->strings.string.size) {
        buffer_add_text(&writer->text, "\"\n");
        *cursor = (struct row_cursor){cursor->row + 1};
    }
    return window_flush(window, &writer->text, error);
}

static void *measure_strings(const void *subject, struct arena *arena, struct error *error)
{
    const struct tensor *tensor = subject;
    AUTO(string_writer_free) struct string_writer writer = {.strings = {.tensor = tensor}};
    index_start(&writer.index, tensor);
    return rows_measure(tensor->elements, put_string, &writer, arena, error);
}

static bool text_exists(const struct subject *subject)
{
    return tensor_dtype(subject->tensor)->size || subject->tensor->dtype == DTYPE_STRING;
}

static bool text_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    const struct tensor *tensor = subject->tensor;
    if (!tensor_size(tensor, size, error))
        return false;
    if (tensor->dtype == DTYPE_STRING)
        return rows_size(memo_get(tensor->set->memo, measure_strings, tensor, error), size);
    struct index_text index;
    index_start(&index, tensor);
    *size = tensor->elements * (index.width + value_width(tensor_dtype(tensor)) + 1);
    return true;
}

static bool text_read(const struct subject *subject, struct window window, struct error *error)
{
    const struct tensor *tensor = subject->tensor;
    if (tensor->dtype != DTYPE_STRING)
        return read_numbers(tensor, window, error);
    AUTO(string_writer_free) struct string_writer writer = {.strings = {.tensor = tensor}};
    const struct rows *rows = memo_get(tensor->set->memo, measure_strings, tensor, error);
    index_start(&writer.index, tensor);
    return rows && rows_read(rows, put_string, &writer, window, error);
}

const struct view text_view = {.exists = text_exists, .size = text_size, .read = text_read};
