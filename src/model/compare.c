#include "model/compare.h"

#include "base/interrupt.h"
#include "base/thread.h"
#include "format/widen.h"
#include "model/numbers.h"
#include "model/strings.h"

#include <math.h>

#define CHUNK_SIZE (128 * KIB)

struct work {
    const struct tensor *a;
    const struct tensor *b;
    struct tolerance tolerance;
    struct sections sections;
    atomic_uint_least64_t *progress;
    struct difference *results;
    enum verification b_verification;
    atomic_bool bytes_differ;
};

bool dtypes_comparable(const struct tensor *a, const struct tensor *b, struct tolerance tolerance)
{
    if (a->dtype == b->dtype)
        return a->element_size == b->element_size;
    return (tolerance.absolute > 0 || tolerance.relative > 0) &&
           tensor_dtype(a)->kind == KIND_FLOAT && tensor_dtype(b)->kind == KIND_FLOAT;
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

static inline bool same_number(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

/* For numbers that are not the same, `distance` apart, the second being of that magnitude. */
static inline void judge(struct difference *total, struct tolerance tolerance, uint64_t at,
                         double distance, double magnitude)
{
    if (!isfinite(distance))
        note(total, at, INFINITY, INFINITY);
    else if (distance > tolerance.absolute + tolerance.relative * magnitude)
        note(total, at, distance, distance / magnitude);
}

static void compare_floats(const struct work *work, const char *a, const char *b, uint64_t first,
                           size_t count, struct difference *total)
{
    double x[NUMBERS_PER_BLOCK];
    double y[NUMBERS_PER_BLOCK];
    size_t parts = dtype_parts(tensor_dtype(work->a));
    struct difference block = *total;
    widen_to_doubles(tensor_dtype(work->a), a, count * parts, x);
    widen_to_doubles(tensor_dtype(work->b), b, count * parts, y);
    for (size_t i = 0; parts == 1 && i < count; i++)
        if (!same_number(x[i], y[i]))
            judge(&block, work->tolerance, first + i, fabs(x[i] - y[i]), fabs(y[i]));
    for (size_t i = 0; parts == 2 && i < 2 * count; i += 2)
        if (!same_number(x[i], y[i]) || !same_number(x[i + 1], y[i + 1]))
            judge(&block, work->tolerance, first + i / 2, hypot(x[i] - y[i], x[i + 1] - y[i + 1]),
                  hypot(y[i], y[i + 1]));
    *total = block;
}

/* A long double holds any 64-bit integer, so those one apart still differ. */
static void compare_integers(const struct work *work, const char *a, const char *b, uint64_t first,
                             size_t count, struct difference *total)
{
    const struct dtype *dtype = tensor_dtype(work->a);
    for (size_t i = 0; i < count; i++) {
        __int128 x = widen_integer(dtype, a + i * dtype->size);
        __int128 y = widen_integer(dtype, b + i * dtype->size);
        long double distance = (uint64_t)(x < y ? y - x : x - y);
        long double magnitude = (uint64_t)(y < 0 ? -y : y);
        if (distance > work->tolerance.absolute + work->tolerance.relative * magnitude)
            note(total, first + i, (double)distance, (double)(distance / magnitude));
    }
}

static void compare_block(struct work *work, const char *a, const char *b, uint64_t first,
                          size_t count, struct difference *total)
{
    enum dtype_kind kind = tensor_dtype(work->a)->kind;
    size_t size = work->a->element_size;
    if (work->a->dtype == work->b->dtype && memcmp(a, b, count * size) == 0)
        return;
    if (!work->bytes_differ)
        work->bytes_differ = true;
    if (kind == KIND_FLOAT || kind == KIND_COMPLEX) {
        compare_floats(work, a, b, first, count, total);
    } else if (kind != KIND_UNKNOWN) {
        compare_integers(work, a, b, first, count, total);
    } else {
        for (size_t i = 0; i < count; i++)
            if (memcmp(a + i * size, b + i * size, size) != 0)
                note(total, first + i, 0, 0);
    }
}

static bool compare_section(void *context, size_t section, struct error *error)
{
    struct work *work = context;
    size_t a_size = work->a->element_size;
    size_t b_size = work->b->element_size;
    uint64_t first = section * work->sections.length;
    uint64_t end = first + section_length(&work->sections, section);
    size_t step = MIN(CHUNK_SIZE / MAX(a_size, b_size), end - first);
    AUTO(free_pointer) char *a = malloc(step * (a_size + b_size));
    if (!a)
        return fail_memory(error);
    char *b = a + step * a_size;
    struct difference total = {0};
    for (; first < end; first += step) {
        size_t count = MIN(step, end - first);
        if (!keep_going(error) || !tensor_read(work->a, first * a_size, a, count * a_size, error) ||
            !tensor_read_elements(work->b, first, count, b, work->b_verification, error))
            return false;
        for (size_t i = 0; i < count; i += NUMBERS_PER_BLOCK / 2)
            compare_block(work, a + i * a_size, b + i * b_size, first + i,
                          MIN(count - i, NUMBERS_PER_BLOCK / 2), &total);
        *work->progress += count * a_size;
    }
    work->results[section] = total;
    return true;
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

/* If b has the checksum of a, and turns out to have its bytes too, then verifying a has verified b.
 */
static bool may_be_twins(const struct tensor *a, const struct tensor *b)
{
    uint32_t a_crc;
    uint32_t b_crc;
    return a->set->verification == VERIFY_AS_READ && b->set->verification == VERIFY_AS_READ &&
           a->dtype == b->dtype && tensor_indexed_crc32c(a, &a_crc) &&
           tensor_indexed_crc32c(b, &b_crc) && a_crc == b_crc;
}

bool tensors_compare(const struct tensor *a, const struct tensor *b, struct tolerance tolerance,
                     atomic_uint_least64_t *progress, struct difference *difference,
                     struct error *error)
{
    struct work work = {a, b, tolerance, sections_of(a), progress};
    uint64_t size;
    *difference = (struct difference){0};
    if (!tensor_size(a, &size, error) || !tensor_size(b, &size, error))
        return false;
    if (!a->element_size)
        return compare_strings(&work, difference, error);
    AUTO(free_pointer)
    struct difference *results = calloc(work.sections.count + 1, sizeof *results);
    work.results = results;
    bool twins = may_be_twins(a, b);
    work.b_verification = twins ? VERIFY_NEVER : b->set->verification;
    if (!(results || fail_memory(error)) ||
        !parallel_for(work.sections.count, compare_section, &work, error) ||
        (twins && work.bytes_differ && !tensor_verify(b, NULL, error)))
        return false;
    for (size_t i = 0; i < work.sections.count; i++)
        merge(difference, results[i]);
    return true;
}
