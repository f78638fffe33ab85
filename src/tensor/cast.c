#include "tensor/cast.h"

#include "base/escape.h"
#include "base/real.h"
#include "tensor/narrow.h"
#include "tensor/quantization.h"

#include <math.h>

#define ELEMENTS_PER_STEP (32 * KIB)
#define ELEMENTS_PER_SEARCH (4 * KIB)

static bool fail_range(const struct tensor *cast, const char *holds, double value,
                       const char *misfit, struct error *error)
{
    const struct tensor *tensor = cast->stored;
    /* Damage makes wild values, and is then the better explanation. */
    if (tensor->set->verification != VERIFY_NEVER && !tensor_verify(tensor, NULL, error))
        return false;
    return fail(error, ERROR_LIMIT,
                "%s: tensor %s %s %s, which is too %s for %s; cast to a type of wider range",
                tensor_file(tensor), show(cast->key).text, holds, real_format(value, 'g', 9).text,
                misfit, tensor_dtype(cast)->name);
}

/* The largest magnitude, or else the first that is above the limit. */
static double largest_up_to(double limit, const double *values, size_t count)
{
    double largest = 0;
    for (size_t i = 0; i < count && largest <= limit; i++)
        largest = fmax(largest, fabs(values[i]));
    return largest;
}

/* Fails if the cast makes every number zero. */
static void *find_survivor(const void *subject, struct arena *arena, struct error *error)
{
    const struct tensor *cast = subject;
    double limit = narrow_flush_limit(tensor_dtype(cast));
    double largest = 0;
    double values[ELEMENTS_PER_SEARCH];
    for (uint64_t at = 0; at < cast->elements && largest <= limit; at += COUNT_OF(values)) {
        size_t step = MIN(cast->elements - at, COUNT_OF(values));
        if (!reals_read(cast->stored, at, step, values, error))
            return NULL;
        largest = fmax(largest, largest_up_to(limit, values, step));
    }
    if (largest <= limit && !fail_range(cast, "holds nothing above", largest, "small", error))
        return NULL;
    return (void *)cast;
}

/* Only a run of values that is wiped out gives reason to look at the rest. */
static bool check_underflow(const struct tensor *cast, const double *values, size_t count,
                            struct error *error)
{
    double limit = narrow_flush_limit(tensor_dtype(cast));
    double largest = largest_up_to(limit, values, count);
    return largest == 0 || largest > limit || memo_get(cast->set->memo, find_survivor, cast, error);
}

static bool read_cast(const struct tensor *cast, uint64_t first, size_t count, void *out,
                      enum verification verification, struct error *error)
{
    AUTO(free_pointer) double *values = malloc(MIN(count, ELEMENTS_PER_STEP) * sizeof *values);
    if (!values)
        return fail_memory(error);
    for (size_t at = 0; at < count; at += ELEMENTS_PER_STEP) {
        size_t step = MIN(count - at, ELEMENTS_PER_STEP);
        if (!reals_read(cast->stored, first + at, step, values, error))
            return false;
        size_t fitting =
            narrow_doubles(tensor_dtype(cast), values, step, (char *)out + at * cast->element_size);
        if (fitting < step)
            return fail_range(cast, "holds", values[fitting], "large", error);
        if (!check_underflow(cast, values, step, error))
            return false;
    }
    return true;
}

static struct region place_cast(const struct tensor *cast)
{
    return tensor_place(cast->stored);
}

const struct tensor *tensor_cast(const struct tensor *tensor, uint32_t dtype, struct span name,
                                 struct arena *arena, struct error *error)
{
    static const struct storage storage = {.read = read_cast, .place = place_cast};
    if (tensor->undecoded) {
        error_set(error, ERROR_UNSUPPORTED,
                  "%s: tensor %s is quantized in a way that smfs cannot undo; export/variables.npz "
                  "has it as it is stored",
                  tensor_file(tensor), show(name).text);
        return NULL;
    }
    struct tensor *cast = ARENA_NEW(arena, struct tensor, 1, error);
    if (cast)
        *cast = (struct tensor){.key = name,
                                .shape = tensor->shape,
                                .elements = tensor->elements,
                                .set = tensor->set,
                                .fault = tensor->fault,
                                .storage = &storage,
                                .stored = (void *)tensor,
                                .dtype = dtype,
                                .element_size = dtype_of(dtype)->size};
    return cast;
}
