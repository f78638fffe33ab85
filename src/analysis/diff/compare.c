#include "analysis/diff/compare.h"

#include "analysis/diff/drift.h"
#include "base/interrupt.h"
#include "base/thread.h"
#include "tensor/numbers.h"
#include "tensor/quantization.h"
#include "tensor/strings.h"
#include "tensor/widen.h"

#include <float.h>
#include <math.h>

#define NUMBERS_PER_RUN 256 /* looked at one by one if any is notable */

struct section_result {
    bool is_measured;
    struct difference difference; /* up to the places */
    struct drift_sums sums;
};

struct work {
    const struct tensor *a;
    const struct tensor *b;
    struct tolerance tolerance;
    struct sections sections;
    atomic_uint_least64_t *progress;
    struct section_result *results;
    enum verification b_verification;
    atomic_bool differs; /* in any bit, or in how the bits are read */
};

static inline bool same_number(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

bool dtypes_comparable(const struct tensor *a, const struct tensor *b, struct tolerance tolerance)
{
    if (a->dtype == b->dtype)
        return a->element_size == b->element_size;
    return has_tolerance(tolerance) && tensor_dtype(a)->kind == KIND_FLOAT &&
           tensor_dtype(b)->kind == KIND_FLOAT;
}

/* Looks at the scales and zero points themselves, wherever each model keeps them. */
bool compare_quantizations(const struct quantization *a, const struct quantization *b, bool *differ,
                           struct error *error)
{
    double x[2][NUMBERS_PER_BLOCK / 2];
    double y[2][NUMBERS_PER_BLOCK / 2];
    if (!a || !b) {
        *differ = a != b;
        return true;
    }
    *differ = a->count != b->count || !same_number(a->offset, b->offset) ||
              a->stands_for_integers != b->stands_for_integers ||
              (a->count > 1 && (a->axis != b->axis || a->block != b->block ||
                                MAX(a->block_rows, 1) != MAX(b->block_rows, 1)));
    for (uint64_t first = 0; !*differ && first < a->count; first += COUNT_OF(*x)) {
        size_t count = MIN(a->count - first, COUNT_OF(*x));
        if (!quantization_scales(a, first, count, x[0], error) ||
            !quantization_scales(b, first, count, y[0], error) ||
            !quantization_zero_points(a, first, count, x[1], error) ||
            !quantization_zero_points(b, first, count, y[1], error))
            return false;
        for (size_t i = 0; i < count; i++)
            *differ |= !same_number(x[0][i], y[0][i]) || !same_number(x[1][i], y[1][i]);
    }
    return true;
}

bool checksums_agree(const struct tensor *a, const struct tensor *b)
{
    uint32_t a_crc;
    uint32_t b_crc;
    return a->dtype == b->dtype && shape_equal(a->shape, b->shape) && !a->quantization &&
           !b->quantization && tensor_indexed_crc32c(a, &a_crc) &&
           tensor_indexed_crc32c(b, &b_crc) && a_crc == b_crc;
}

bool has_distances(const struct tensor *tensor)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    return dtype->size != 0;
}

static inline void merge(struct difference *total, struct difference part)
{
    if (!part.differing)
        return;
    if (!total->differing || part.max_absolute > total->max_absolute) {
        total->max_absolute = part.max_absolute;
        total->absolute_at = part.absolute_at;
    }
    if (!total->differing || part.max_relative > total->max_relative) {
        total->max_relative = part.max_relative;
        total->relative_at = part.relative_at;
    }
    total->differing += part.differing;
}

static inline void note(struct difference *total, uint64_t at, double absolute, double relative)
{
    merge(total, (struct difference){1, absolute, relative, at, at});
}

/* For numbers that are not the same, `distance` apart, the second being of that magnitude. */
static inline void note_distance(struct difference *total, struct tolerance tolerance, uint64_t at,
                                 double distance, double magnitude)
{
    if (!isfinite(distance))
        note(total, at, INFINITY, INFINITY);
    else if (distance > tolerance.absolute + tolerance.relative * magnitude)
        note(total, at, distance, distance / magnitude);
}

/* Few blocks hold a difference larger than all before it, so in most it is enough to count. False
 * for one that may, and for one with numbers that are not finite. */
VECTORISED static bool count_lesser(const double *x, const double *y, size_t count,
                                    struct tolerance tolerance, struct difference *total)
{
    double max_absolute = total->max_absolute;
    double max_relative = total->max_relative * (1 - 4 * DBL_EPSILON);
    int64_t differing = 0;
    int64_t notable = 0;
#pragma omp simd reduction(+ : differing) reduction(| : notable)
    for (size_t i = 0; i < count; i++) {
        double distance = fabs(x[i] - y[i]);
        double magnitude = fabs(y[i]);
        int64_t differs = distance > tolerance.absolute + tolerance.relative * magnitude;
        int64_t is_larger = (distance > max_absolute) | (distance > max_relative * magnitude);
        differing += differs;
        notable |= (differs & is_larger) | !(distance <= DBL_MAX);
    }
    total->differing += notable ? 0 : (uint64_t)differing;
    return !notable;
}

/* The same without a tolerance, in float arithmetic, which is twice as wide. Its roundings only
 * make more blocks notable. */
VECTORISED static bool count_lesser_floats(const float *x, const float *y, size_t count,
                                           struct difference *total)
{
    double margin = 1 - 4 * FLT_EPSILON;
    float max_absolute = (float)MIN(total->max_absolute * margin, FLT_MAX);
    float max_relative = (float)MIN(total->max_relative * margin, FLT_MAX);
    int32_t differing = 0;
    int32_t notable = 0;
#pragma omp simd reduction(+ : differing) reduction(| : notable)
    for (size_t i = 0; i < count; i++) {
        float distance = fabsf(x[i] - y[i]);
        int32_t differs = distance != 0;
        int32_t is_less = (distance < max_absolute) & (distance < max_relative * fabsf(y[i]));
        differing += differs;
        notable |= differs & !is_less;
    }
    total->differing += notable ? 0 : (uint64_t)differing;
    return !notable;
}

static void compare_as_doubles(const struct number_block *a, const struct number_block *b,
                               struct tolerance tolerance, struct difference *total)
{
    _Alignas(64) double x[2 * NUMBERS_PER_BLOCK];
    _Alignas(64) double y[2 * NUMBERS_PER_BLOCK];
    size_t parts = dtype_parts(a->dtype);
    widen_to_doubles(a->dtype, a->stored, a->count * parts, x);
    widen_to_doubles(b->dtype, b->stored, a->count * parts, y);
    for (size_t start = 0; parts == 1 && start < a->count; start += NUMBERS_PER_RUN) {
        size_t end = MIN(start + NUMBERS_PER_RUN, a->count);
        if (count_lesser(x + start, y + start, end - start, tolerance, total))
            continue;
        for (size_t i = start; i < end; i++)
            if (!same_number(x[i], y[i]))
                note_distance(total, tolerance, a->first + i, fabs(x[i] - y[i]), fabs(y[i]));
    }
    for (size_t i = 0; parts == 2 && i < 2 * a->count; i += 2)
        if (!same_number(x[i], y[i]) || !same_number(x[i + 1], y[i + 1]))
            note_distance(total, tolerance, a->first + i / 2,
                          hypot(x[i] - y[i], x[i + 1] - y[i + 1]), hypot(y[i], y[i + 1]));
}

/* A long double holds any 64-bit integer, so those one apart still differ. */
static void compare_wide_integers(const struct number_block *a, const struct number_block *b,
                                  struct tolerance tolerance, struct difference *total)
{
    const struct dtype *dtype = a->dtype;
    for (size_t i = 0; i < a->count; i++) {
        __int128 x = widen_integer(dtype, a->stored + i * dtype->size);
        __int128 y = widen_integer(dtype, b->stored + i * dtype->size);
        long double distance = (uint64_t)(x < y ? y - x : x - y);
        long double magnitude = (uint64_t)(y < 0 ? -y : y);
        if (distance > tolerance.absolute + tolerance.relative * magnitude)
            note(total, a->first + i, (double)distance, (double)(distance / magnitude));
    }
}

static void compare_block(const struct number_block *a, const struct number_block *b,
                          struct tolerance tolerance, struct difference *total)
{
    enum dtype_kind kind = a->dtype->kind;
    size_t size = a->tensor->element_size;
    if (a->dtype == b->dtype && memcmp(a->stored, b->stored, a->count * size) == 0)
        return;
    if (a->tensor->dtype == DTYPE_FLOAT32 && b->tensor->dtype == DTYPE_FLOAT32 &&
        tolerance.absolute == 0 && tolerance.relative == 0 &&
        count_lesser_floats((const void *)a->stored, (const void *)b->stored, a->count, total))
        return;
    if (!has_distances(a->tensor)) {
        for (size_t i = 0; i < a->count; i++)
            if (memcmp(a->stored + i * size, b->stored + i * size, size) != 0)
                note(total, a->first + i, 0, 0);
    } else if ((kind == KIND_SIGNED || kind == KIND_UNSIGNED) && size == sizeof(int64_t)) {
        compare_wide_integers(a, b, tolerance, total);
    } else {
        compare_as_doubles(a, b, tolerance, total);
    }
}

/* Measures the section; or only reads it, until it is found to differ. */
static bool read_section(struct work *work, size_t section, bool measures, struct error *error)
{
    const struct tensor *a = work->a;
    const struct tensor *b = work->b;
    uint64_t first = section * work->sections.length;
    uint64_t end = first + section_length(&work->sections, section);
    size_t step = chunk_length(MAX(a->element_size, b->element_size), end - first);
    struct chunk_room a_chunk;
    struct chunk_room b_chunk;
    struct section_result result = {measures};
    for (; first < end; first += step) {
        size_t count = MIN(step, end - first);
        if (!keep_going(error) ||
            !tensor_read_elements(a, first, count, a_chunk.bytes, a->set->verification, error) ||
            !tensor_read_elements(b, first, count, b_chunk.bytes, work->b_verification, error))
            return false;
        if (!measures && memcmp(a_chunk.bytes, b_chunk.bytes, count * a->element_size) != 0) {
            work->differs = true;
            break;
        }
        for (size_t at = 0; measures && at < count; at += NUMBERS_PER_BLOCK) {
            struct number_block x = block_in_chunk(a, a_chunk.bytes, first, count, at);
            struct number_block y = block_in_chunk(b, b_chunk.bytes, first, count, at);
            compare_block(&x, &y, work->tolerance, &result.difference);
            if (has_distances(a) && !drift_add(&result.sums, &x, &y, error))
                return false;
        }
    }
    work->results[section] = result;
    return true;
}

static bool compare_section(void *context, size_t section, struct error *error)
{
    struct work *work = context;
    *work->progress += section_length(&work->sections, section) * work->a->element_size;
    return read_section(work, section, work->differs, error);
}

static bool measure_if_passed_over(void *context, size_t section, struct error *error)
{
    struct work *work = context;
    return work->results[section].is_measured || read_section(work, section, true, error);
}

static bool strings_match(struct string_reader *a, struct string_reader *b, bool *match,
                          struct error *error)
{
    char x[4 * KIB];
    char y[sizeof x];
    *match = a->string.size == b->string.size;
    for (uint64_t at = 0; *match && at < a->string.size; at += sizeof x) {
        size_t size = MIN(a->string.size - at, sizeof x);
        if (!string_read(a, at, x, size, error) || !string_read(b, at, y, size, error))
            return false;
        *match = memcmp(x, y, size) == 0;
    }
    return true;
}

static bool compare_strings(const struct work *work, struct difference *total, struct error *error)
{
    AUTO(string_reader_free) struct string_reader a = {.tensor = work->a};
    AUTO(string_reader_free) struct string_reader b = {.tensor = work->b};
    for (uint64_t i = 0; i < work->a->elements; i++) {
        bool match;
        if (!string_seek(&a, i, error) || !string_seek(&b, i, error) ||
            !strings_match(&a, &b, &match, error))
            return false;
        if (!match)
            note(total, i, 0, 0);
    }
    *work->progress += tensor_cost(work->a);
    return true;
}

/* Equal tensors cost a memcmp. The drift is over every element, so once a difference shows, the
 * sections that had been passed over are read again. */
static bool compare_sections(struct work *work, struct error *error)
{
    const struct tensor *a = work->a;
    const struct tensor *b = work->b;
    /* If b has the checksum of a, and turns out to have its bytes, verifying a has verified b. */
    bool may_be_twins = a->set->verification != VERIFY_NEVER && checksums_agree(a, b);
    work->b_verification = may_be_twins ? VERIFY_NEVER : b->set->verification;
    if (!parallel_for(work->sections.count, compare_section, work, error))
        return false;
    return !work->differs ||
           ((!may_be_twins || tensor_verify(b, NULL, error)) &&
            parallel_for(work->sections.count, measure_if_passed_over, work, error));
}

bool tensors_compare(const struct tensor *a, const struct tensor *b, struct tolerance tolerance,
                     atomic_uint_least64_t *progress, struct difference *difference,
                     struct error *error)
{
    struct work work = {a, b, tolerance, sections_of(a), progress};
    uint64_t size;
    *difference = (struct difference){.drift = NAN, .cosine = NAN};
    if (!tensor_size(a, &size, error) || !tensor_size(b, &size, error))
        return false;
    if (!a->element_size)
        return compare_strings(&work, difference, error);
    if (!compare_quantizations(a->quantization, b->quantization, &difference->quantization_differs,
                               error))
        return false;
    work.differs = a->dtype != b->dtype || difference->quantization_differs;
    AUTO(free_pointer)
    struct section_result *results = calloc(work.sections.count + 1, sizeof *results);
    work.results = results;
    if (!(results || fail_memory(error)) || !compare_sections(&work, error))
        return false;
    struct drift_sums sums = {0};
    for (size_t i = 0; i < work.sections.count; i++) {
        merge(difference, results[i].difference);
        drift_merge(&sums, &results[i].sums);
    }
    difference->drift = drift_of(&sums);
    difference->cosine = cosine_of(&sums);
    difference->new_nan = sums.new_nan;
    difference->new_inf = sums.new_inf;
    difference->mended = sums.mended;
    return true;
}
