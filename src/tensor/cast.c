#include "tensor/cast.h"

#include "base/escape.h"
#include "base/real.h"
#include "tensor/narrow.h"
#include "tensor/quantization.h"

#define ELEMENTS_PER_STEP (32 * KIB)

static bool fail_overflow(const struct tensor *cast, double value, struct error *error)
{
    const struct tensor *tensor = cast->stored;
    /* Damage makes wild values, and is then the better explanation. */
    if (tensor->set->verification != VERIFY_NEVER && !tensor_verify(tensor, NULL, error))
        return false;
    return fail(error, ERROR_LIMIT,
                "%s: tensor %s holds %s, which is too large for %s; cast to a type of wider range",
                tensor_file(tensor), show(cast->key).text, real_format(value, 'g', 9).text,
                tensor_dtype(cast)->name);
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
            return fail_overflow(cast, values[fitting], error);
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
