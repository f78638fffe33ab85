#include "tensor/not_finite.h"

#include "base/thread.h"
#include "tensor/numbers.h"
#include "tensor/widen.h"

#include <math.h>

/* The exponents of all the numbers in a word, for types in which all ones means NaN or Inf. */
static uint64_t exponent_bits(uint32_t dtype)
{
    switch (dtype_is_read_as_float32(dtype_of(dtype)) ? DTYPE_FLOAT32 : dtype) {
    case DTYPE_FLOAT16:
        return 0x7C007C007C007C00;
    case DTYPE_BFLOAT16:
        return 0x7F807F807F807F80;
    case DTYPE_FLOAT32:
    case DTYPE_COMPLEX64:
        return 0x7F8000007F800000;
    case DTYPE_FLOAT64:
    case DTYPE_COMPLEX128:
        return 0x7FF0000000000000;
    default:
        return 0;
    }
}

/* Adding one to an exponent carries into the sign only if it is all ones. */
VECTORISED static bool any_exponent_is_full(const char *bytes, size_t size, uint64_t exponents)
{
    uint64_t ones = exponents & ~(exponents << 1);
    uint64_t carries = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < size; at += sizeof carries) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        carries |= (word & exponents) + ones;
    }
    return carries & (exponents + ones);
}

static struct not_finite count_block(const struct number_block *block)
{
    struct not_finite counts = {0};
    uint64_t exponents = exponent_bits(block->tensor->dtype);
    size_t size = block->count * block->dtype->size;
    if (exponents && size % sizeof exponents == 0 &&
        !any_exponent_is_full(block->stored, size, exponents))
        return counts;
    double numbers[2 * NUMBERS_PER_BLOCK];
    size_t parts = dtype_parts(block->dtype);
    widen_to_doubles(block->dtype, block->stored, block->count * parts, numbers);
    for (const double *at = numbers; at < numbers + block->count * parts; at += parts) {
        bool is_nan = isnan(at[0]) || isnan(at[parts - 1]);
        counts.nan += is_nan;
        counts.inf += !is_nan && (isinf(at[0]) || isinf(at[parts - 1]));
    }
    return counts;
}

struct work {
    const struct tensor *tensor;
    struct sections sections; /* of the elements that are stored */
    uint64_t repeats;
    atomic_uint_least64_t *progress;
    atomic_uint_least64_t nan;
    atomic_uint_least64_t inf;
};

static void add_counts(struct work *work, struct not_finite counts, uint64_t times)
{
    if (counts.nan || counts.inf) {
        work->nan += counts.nan * times;
        work->inf += counts.inf * times;
    }
}

static void add_block(void *context, const struct number_block *block)
{
    struct work *work = context;
    add_counts(work, count_block(block), 1);
    if (work->repeats && block->first + block->count == work->sections.elements) {
        struct number_block last = block_in_chunk(block->tensor, block->stored, block->first,
                                                  block->count, block->count - 1);
        add_counts(work, count_block(&last), work->repeats);
    }
}

static bool scan_section(void *context, size_t section, struct error *error)
{
    struct work *work = context;
    *work->progress += tensor_cost(work->tensor) / work->sections.count;
    return numbers_scan(work->tensor, &work->sections, section, add_block, work, error);
}

bool count_not_finite(const struct tensor *tensor, atomic_uint_least64_t *progress,
                      struct not_finite *counts, struct error *error)
{
    struct work work = {tensor, sections_of(tensor), .progress = progress};
    if (tensor->fault)
        return fail_with(error, tensor->fault);
    if (!tensor_count_repeats(tensor, &work.repeats, error))
        return false;
    work.sections.elements -= work.repeats;
    work.sections.count = divide_up(work.sections.elements, work.sections.length);
    bool read = parallel_for(work.sections.count, scan_section, &work, error);
    *counts = (struct not_finite){work.nan, work.inf};
    return read;
}
