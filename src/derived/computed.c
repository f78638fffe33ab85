#include "derived/computed.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "base/real.h"
#include "tensor/cast.h"
#include "tensor/narrow.h"
#include "tensor/numbers.h"
#include "tensor/widen.h"

static const struct dtype *type_of_parts(const struct tensor *tensor)
{
    if (tensor_dtype(tensor)->kind != KIND_COMPLEX)
        return tensor_dtype(tensor);
    return dtype_of(tensor->dtype == DTYPE_COMPLEX64 ? DTYPE_FLOAT32 : DTYPE_FLOAT64);
}

bool holds_plain_floats(const struct tensor *tensor)
{
    return !tensor_is_quantized(tensor) && can_narrow_to(type_of_parts(tensor));
}

bool holds_real_floats(const struct tensor *tensor)
{
    return tensor_dtype(tensor)->kind == KIND_FLOAT && holds_plain_floats(tensor);
}

const struct tensor *without_quantization(const struct tensor *tensor, struct arena *arena,
                                          struct error *error)
{
    if (!tensor->quantization && !tensor->undecoded)
        return tensor;
    return tensor_cast(tensor, DTYPE_FLOAT32, tensor->key, arena, error);
}

static bool read_as_stored(struct stretch stretch, const struct tensor *ingredient)
{
    return tensor_read_elements(ingredient, stretch.first, stretch.count, stretch.scratch,
                                stretch.verification, stretch.error);
}

bool stretch_read(struct stretch stretch, const struct tensor *ingredient, double *out)
{
    const struct dtype *dtype = tensor_dtype(ingredient);
    if (!read_as_stored(stretch, ingredient))
        return false;
    widen_to_doubles(dtype, stretch.scratch, stretch.count * dtype_parts(dtype), out);
    return true;
}

VECTORISED static void add_multiples(double *restrict sums, const double *restrict values,
                                     size_t count, double factor)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += factor * values[i];
}

bool stretch_add(struct stretch stretch, const struct tensor *ingredient, double factor,
                 double *sums)
{
    const struct dtype *dtype = tensor_dtype(ingredient);
    size_t count = stretch.count * dtype_parts(dtype);
    size_t size = dtype->size / dtype_parts(dtype);
    if (!read_as_stored(stretch, ingredient))
        return false;
    double values[NUMBERS_PER_BLOCK];
    for (size_t at = 0; at < count; at += COUNT_OF(values)) {
        size_t step = MIN(count - at, COUNT_OF(values));
        widen_to_doubles(dtype, (const char *)stretch.scratch + at * size, step, values);
        add_multiples(sums + at, values, step, factor);
    }
    return true;
}

static void *verify_once(const void *tensor, struct arena *arena, struct error *error)
{
    return tensor_verify(tensor, NULL, error) ? (void *)tensor : NULL;
}

bool verify_beforehand(const struct tensor *ingredient, enum verification verification,
                       struct error *error)
{
    return verification == VERIFY_NEVER ||
           memo_get(ingredient->set->memo, verify_once, ingredient, error);
}

static const struct ingredients *ingredients_of(const struct tensor *tensor)
{
    return &((const struct computation *)tensor->stored)->ingredients;
}

/* Damage makes wild values, and is then the better explanation. */
static bool fail_overflow(const struct tensor *tensor, double value, struct error *error)
{
    const struct ingredients *ingredients = ingredients_of(tensor);
    for (size_t i = 0; i < ingredients->count; i++)
        if (!verify_beforehand(ingredients->items[i], tensor->set->verification, error))
            return false;
    return fail(error, ERROR_LIMIT,
                "%s: tensor %s would hold %s, which is too large for %s; first cast the model to a "
                "wider type with smtool edit --cast",
                tensor_file(tensor), show(tensor->key).text, real_format(value, 'g', 9).text,
                tensor_dtype(tensor)->name);
}

static bool read_computed(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                          enum verification verification, struct error *error)
{
    const struct computation *computation = tensor->stored;
    size_t parts = dtype_parts(tensor_dtype(tensor));
    size_t most_numbers = MIN(count, LONGEST_STRETCH) * parts;
    AUTO(free_pointer) double *numbers = malloc(2 * most_numbers * sizeof *numbers);
    if (!numbers)
        return fail_memory(error);
    for (size_t done = 0; done < count; done += LONGEST_STRETCH) {
        struct stretch stretch = {.first = first + done,
                                  .count = MIN(count - done, LONGEST_STRETCH),
                                  .verification = verification,
                                  .scratch = numbers + most_numbers,
                                  .error = error};
        if (!keep_going(error) || !computation->compute(computation, stretch, numbers))
            return false;
        size_t fitting = narrow_doubles(type_of_parts(tensor), numbers, stretch.count * parts,
                                        (char *)out + done * tensor->element_size);
        if (fitting < stretch.count * parts)
            return fail_overflow(tensor, numbers[fitting], error);
    }
    return true;
}

static struct region place_of_computed(const struct tensor *tensor)
{
    const struct ingredients *ingredients = ingredients_of(tensor);
    return ingredients->count ? tensor_place(ingredients->items[0]) : (struct region){0};
}

static bool has_all_checksums(const struct tensor *tensor)
{
    const struct ingredients *ingredients = ingredients_of(tensor);
    for (size_t i = 0; i < ingredients->count; i++)
        if (!tensor_has_checksum(ingredients->items[i]))
            return false;
    return true;
}

struct tensor computed_tensor(const struct tensor *like, uint32_t dtype,
                              const struct computation *computation)
{
    static const struct storage storage = {.read = read_computed,
                                           .place = place_of_computed,
                                           .ingredients = ingredients_of,
                                           .has_checksum = has_all_checksums};
    struct tensor tensor = {.key = like->key,
                            .shape = like->shape,
                            .elements = like->elements,
                            .set = like->set,
                            .storage = &storage,
                            .stored = (void *)computation,
                            .dtype = dtype,
                            .element_size = dtype_of(dtype)->size};
    for (size_t i = 0; i < computation->ingredients.count && !tensor.fault; i++)
        tensor.fault = computation->ingredients.items[i]->fault;
    return tensor;
}

struct constant {
    struct computation computation;
    double value;
};

static bool compute_constant(const struct computation *computation, struct stretch stretch,
                             double *out)
{
    for (size_t i = 0; i < stretch.count; i++)
        out[i] = ((const struct constant *)computation)->value;
    return true;
}

struct tensor filled_tensor(const struct tensor *like, uint32_t dtype, enum filling filling)
{
    static const struct constant constants[] = {
        [FILL_ZEROS] = {.computation.compute = compute_constant, .value = 0},
        [FILL_ONES] = {.computation.compute = compute_constant, .value = 1},
    };
    return computed_tensor(like, dtype, &constants[filling].computation);
}
