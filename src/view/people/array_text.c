#include "view/people/array_text.h"

#include "base/limits.h"
#include "tensor/slice.h"
#include "tensor/strings.h"
#include "tensor/widen.h"
#include "view/people/numpy_numbers.h"

#include <math.h>

/* NumPy's defaults. */
#define LINE_WIDTH 75
#define MOST_WITHOUT_GAPS 1000
#define EDGE 3

#define LONGEST_STRING (4 * KIB) /* past which the rest is left out */

struct printer {
    const struct tensor *tensor;
    const struct tensor *shown; /* the elements that are printed, in their order */
    bool has_gaps;
    struct string_reader strings;
    const char *stored; /* all that are shown, unless they are strings */
    double *reals;      /* the same, if they are floats or pairs of floats */
    struct float_style styles[2];
    int integer_width;
    uint64_t next;
    struct buffer word;
    struct buffer *out;
    size_t line_start; /* in `out` */
    size_t width;
    struct arena arena;
    struct error *error;
};

static void printer_free(struct printer *printer)
{
    string_reader_free(&printer->strings);
    buffer_free(&printer->word);
    arena_free(&printer->arena);
}

static bool has_gap(const struct printer *printer, int axis)
{
    return printer->has_gaps && printer->tensor->shape.dims[axis] > 2L * EDGE;
}

/* An axis with a gap becomes two: which edge, and where in it. */
static const struct tensor *slice_edges(struct printer *printer)
{
    struct slice_axis axes[2 * LIMIT_RANK];
    struct shape shape = printer->tensor->shape;
    int64_t stride = (int64_t)printer->tensor->elements;
    int count = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t length = shape.dims[axis];
        stride /= length;
        if (has_gap(printer, axis))
            axes[count++] = (struct slice_axis){.length = 2, .stride = (length - EDGE) * stride};
        axes[count++] =
            (struct slice_axis){.length = has_gap(printer, axis) ? EDGE : length, .stride = stride};
    }
    return tensor_slice(printer->tensor, 0, axes, count, &printer->arena, printer->error);
}

/* The type that an .npy file has for each float, or each part of a complex number. */
static const struct dtype *float_type_for(const struct dtype *dtype)
{
    size_t size = npy_element_size(dtype) / dtype_parts(dtype);
    if (size == sizeof(double))
        return dtype_of(DTYPE_FLOAT64);
    return dtype_of(size == sizeof(float) ? DTYPE_FLOAT32 : DTYPE_FLOAT16);
}

static void print_integer(struct buffer *out, const struct dtype *dtype, const char *stored)
{
    __int128 value = widen_integer(dtype, stored);
    if (dtype->kind == KIND_BOOL) {
        buffer_add_text(out, value ? "True" : "False");
        return;
    }
    buffer_add_text(out, value < 0 ? "-" : "");
    buffer_add_decimal(out, (uint64_t)(value < 0 ? -value : value));
}

static void measure_integers(struct printer *printer)
{
    const struct dtype *dtype = tensor_dtype(printer->tensor);
    printer->integer_width = dtype->kind == KIND_BOOL ? strlen("False") : 0;
    for (uint64_t i = 0; i < printer->shown->elements; i++) {
        printer->word.size = 0;
        print_integer(&printer->word, dtype, printer->stored + i * dtype->size);
        printer->integer_width = MAX(printer->integer_width, (int)printer->word.size);
    }
}

static bool read_numbers(struct printer *printer)
{
    const struct dtype *dtype = tensor_dtype(printer->tensor);
    size_t count = printer->shown->elements;
    size_t parts = dtype_parts(dtype);
    char *stored = arena_array(&printer->arena, count, dtype->size, printer->error);
    if (!stored || !tensor_read(printer->shown, 0, stored, count * dtype->size, printer->error))
        return false;
    printer->stored = stored;
    if (dtype->kind != KIND_FLOAT && dtype->kind != KIND_COMPLEX) {
        measure_integers(printer);
        return true;
    }
    printer->reals = ARENA_NEW(&printer->arena, double, count *parts, printer->error);
    if (!printer->reals)
        return false;
    widen_to_doubles(dtype, stored, count * parts, printer->reals);
    for (size_t part = 0; part < parts; part++)
        printer->styles[part] =
            float_style_of(float_type_for(dtype), part == 1, printer->reals + part, count, parts);
    return true;
}

/* As Python's repr of bytes. */
static void print_bytes(struct buffer *out, struct span text)
{
    char quote = span_contains(text, "'") && !span_contains(text, "\"") ? '"' : '\'';
    buffer_printf(out, "b%c", quote);
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte == quote || byte == '\\')
            buffer_printf(out, "\\%c", byte);
        else if (byte == '\t' || byte == '\n' || byte == '\r')
            buffer_printf(out, "\\%c", "tn  r"[byte - '\t']);
        else if (byte >= ' ' && byte <= '~')
            buffer_add_char(out, byte);
        else
            buffer_printf(out, "\\x%02x", (uint8_t)byte);
    }
    buffer_add_char(out, quote);
}

static bool spell_string(struct printer *printer, uint64_t element)
{
    char bytes[LONGEST_STRING];
    if (!string_seek(&printer->strings, element, printer->error))
        return false;
    struct span text = {.data = bytes, .size = MIN(printer->strings.string.size, sizeof bytes)};
    if (!string_read(&printer->strings, 0, bytes, text.size, printer->error))
        return false;
    print_bytes(&printer->word, text);
    buffer_add_text(&printer->word, text.size < printer->strings.string.size ? "..." : "");
    return true;
}

/* The j goes before the padding. */
static void spell_complex(struct printer *printer, const double *parts)
{
    struct buffer *word = &printer->word;
    print_float_in_array(word, parts[0], &printer->styles[0]);
    print_float_in_array(word, parts[1], &printer->styles[1]);
    size_t padding = 0;
    for (; span_ends_with(buffer_span(word), " "); word->size--)
        padding++;
    buffer_add_char(word, 'j');
    buffer_add_repeated(word, ' ', padding);
}

/* Puts the next element into the word. */
static bool spell_next(struct printer *printer)
{
    const struct dtype *dtype = tensor_dtype(printer->tensor);
    uint64_t element = printer->next++;
    printer->word.size = 0;
    if (dtype->kind == KIND_STRING)
        return spell_string(printer, element);
    if (dtype->kind == KIND_COMPLEX)
        spell_complex(printer, printer->reals + 2 * element);
    else if (dtype->kind == KIND_FLOAT)
        print_float_in_array(&printer->word, printer->reals[element], &printer->styles[0]);
    else
        print_integer(&printer->word, dtype, printer->stored + element * dtype->size);
    return true;
}

static void break_lines(struct printer *printer, int count, int indent)
{
    buffer_add_repeated(printer->out, '\n', (size_t)count);
    printer->line_start = printer->out->size;
    buffer_add_repeated(printer->out, ' ', (size_t)indent);
}

/* Each line leaves room for all the closing brackets. */
static void put_word(struct printer *printer, struct span word, size_t width, bool is_first)
{
    struct buffer *out = printer->out;
    int rank = printer->tensor->shape.rank;
    width = MAX(width, word.size);
    buffer_add_text(out, is_first ? "" : " ");
    if (!is_first && out->size - printer->line_start + width + (size_t)rank > printer->width) {
        while (span_ends_with(buffer_span(out), " "))
            out->size--;
        break_lines(printer, 1, rank);
    }
    buffer_add_repeated(out, ' ', width - word.size);
    buffer_add_span(out, word);
}

static bool put_axis(struct printer *printer, int axis)
{
    struct shape shape = printer->tensor->shape;
    int inner_axes = shape.rank - axis - 1;
    bool is_cut = has_gap(printer, axis);
    int64_t length = is_cut ? 2 * EDGE + 1 : shape.dims[axis];
    buffer_add_char(printer->out, '[');
    for (int64_t i = 0; i < length; i++) {
        bool is_gap = is_cut && i == EDGE;
        if (inner_axes && i)
            break_lines(printer, inner_axes, axis + 1);
        if (inner_axes && is_gap) {
            buffer_add_text(printer->out, "...");
        } else if (inner_axes) {
            if (!put_axis(printer, axis + 1))
                return false;
        } else if (is_gap) {
            put_word(printer, SPAN("..."), 0, false);
        } else {
            if (!spell_next(printer))
                return false;
            put_word(printer, buffer_span(&printer->word), (size_t)printer->integer_width, !i);
        }
    }
    buffer_add_char(printer->out, ']');
    return true;
}

/* As Python writes it: "(1-2j)", or "2j". */
static void print_complex_alone(struct buffer *out, const double *parts, const struct dtype *dtype)
{
    bool has_real = parts[0] != 0 || signbit(parts[0]);
    if (has_real) {
        buffer_add_char(out, '(');
        print_float_alone(out, parts[0], dtype, "");
        buffer_add_text(out, signbit(parts[1]) && !isnan(parts[1]) ? "" : "+");
    }
    print_float_alone(out, parts[1], dtype, "");
    buffer_add_text(out, has_real ? "j)" : "j");
}

static bool put_scalar(struct printer *printer)
{
    enum dtype_kind kind = tensor_dtype(printer->tensor)->kind;
    if (kind == KIND_FLOAT)
        print_float_alone(&printer->word, *printer->reals, printer->styles[0].dtype, ".0");
    else if (kind == KIND_COMPLEX)
        print_complex_alone(&printer->word, printer->reals, printer->styles[0].dtype);
    else if (!spell_next(printer))
        return false;
    buffer_add_span(printer->out, buffer_span(&printer->word));
    return true;
}

bool print_array(struct buffer *out, const struct tensor *tensor, bool wants_all,
                 struct screen screen, struct error *error)
{
    if (!tensor->elements) {
        buffer_add_text(out, "[]\n");
        return true;
    }
    AUTO(printer_free)
    struct printer printer = {.tensor = tensor,
                              .has_gaps = !wants_all && tensor->elements > MOST_WITHOUT_GAPS,
                              .out = out,
                              .line_start = out->size,
                              .width = MIN(screen.width, LINE_WIDTH),
                              .error = error};
    printer.shown = slice_edges(&printer);
    if (!printer.shown)
        return false;
    if (printer.shown->elements > LIMIT_PRINTED_ELEMENTS)
        return fail(error, ERROR_WRONG_KIND,
                    "that is more than %d values to print; take a smaller slice, or use --npy",
                    LIMIT_PRINTED_ELEMENTS);
    printer.strings.tensor = printer.shown;
    if (tensor->dtype != DTYPE_STRING && !read_numbers(&printer))
        return false;
    if (!(tensor->shape.rank ? put_axis(&printer, 0) : put_scalar(&printer)))
        return false;
    buffer_add_char(out, '\n');
    return buffer_ok(&printer.word, error);
}
