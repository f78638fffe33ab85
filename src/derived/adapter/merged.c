#include "derived/adapter/merged.h"

#include "base/interrupt.h"
#include "base/thread.h"

#include <math.h>

#define OUTPUTS_PER_JOB 256

struct merge {
    struct computation computation;
    const struct tensor *ingredients[4];
    const struct tensor *base;
    struct product product;
    struct lengths lengths;
};

struct update {
    struct computation computation;
    const struct merge *merge;
    struct tensor tensor;
};

VECTORISED static void add_update(double *restrict values, const float *restrict update,
                                  size_t count, bool is_in_float64)
{
    if (is_in_float64)
        for (size_t i = 0; i < count; i++)
            values[i] += update[i];
    else
        for (size_t i = 0; i < count; i++)
            values[i] = (float)values[i] + update[i];
}

/* PyTorch adds in float32, whatever narrower type the weight has. */
static bool compute_sum(const struct merge *merge, struct stretch stretch, double *out)
{
    if (!stretch_read(stretch, merge->base, out) ||
        !product_read(&merge->product, stretch, stretch.scratch))
        return false;
    add_update(out, stretch.scratch, stretch.count, merge->base->dtype == DTYPE_FLOAT64);
    return true;
}

struct measuring {
    const struct merge *merge;
    float *factors; /* by output */
};

/* Adds the squares in a range of one row to the sums of their outputs. */
static bool add_squares(const struct merge *merge, uint64_t first, size_t count, double *sums,
                        struct error *error)
{
    double values[4 * KIB];
    double scratch[COUNT_OF(values)];
    for (size_t done = 0; done < count; done += COUNT_OF(values)) {
        struct stretch stretch = {.first = first + done,
                                  .count = MIN(count - done, COUNT_OF(values)),
                                  .verification = VERIFY_NEVER,
                                  .scratch = scratch,
                                  .error = error};
        if (!keep_going(error) || !compute_sum(merge, stretch, values))
            return false;
        for (size_t i = 0; i < stretch.count; i++)
            sums[merge->lengths.are_of_columns ? done + i : 0] += values[i] * values[i];
    }
    return true;
}

static bool measure_outputs(void *context, size_t job, struct error *error)
{
    const struct measuring *measuring = context;
    const struct merge *merge = measuring->merge;
    uint64_t width = merge->product.columns.length;
    double squares[OUTPUTS_PER_JOB] = {0};
    double lengths[OUTPUTS_PER_JOB];
    double scratch[OUTPUTS_PER_JOB];
    uint64_t first = job * OUTPUTS_PER_JOB;
    size_t count = MIN(merge->lengths.tensor->elements - first, OUTPUTS_PER_JOB);
    struct stretch stretch = {.first = first,
                              .count = count,
                              .verification = VERIFY_NEVER,
                              .scratch = scratch,
                              .error = error};
    if (!stretch_read(stretch, merge->lengths.tensor, lengths))
        return false;
    if (merge->lengths.are_of_columns) {
        for (uint64_t row = 0; row < merge->product.rows.length; row++)
            if (!add_squares(merge, row * width + first, count, squares, error))
                return false;
    } else {
        for (size_t i = 0; i < count; i++)
            if (!add_squares(merge, (first + i) * width, width, &squares[i], error))
                return false;
    }
    for (size_t i = 0; i < count; i++)
        measuring->factors[first + i] = (float)(lengths[i] / sqrt(squares[i]));
    return true;
}

/* What each output is multiplied by. Any of them may depend on any element of the ingredients. */
static void *find_factors(const void *subject, struct arena *arena, struct error *error)
{
    const struct merge *merge = subject;
    uint64_t count = merge->lengths.tensor->elements;
    for (size_t i = 0; i < merge->computation.ingredients.count; i++)
        if (!verify_beforehand(merge->ingredients[i], merge->base->set->verification, error))
            return NULL;
    struct measuring measuring = {.merge = merge, .factors = ARENA_NEW(arena, float, count, error)};
    if (!measuring.factors ||
        !parallel_for(divide_up(count, OUTPUTS_PER_JOB), measure_outputs, &measuring, error))
        return NULL;
    return measuring.factors;
}

VECTORISED static void scale_outputs(double *restrict values, size_t count,
                                     const float *restrict factors, bool has_one_for_each)
{
    if (has_one_for_each)
        for (size_t i = 0; i < count; i++)
            values[i] *= factors[i];
    else
        for (size_t i = 0; i < count; i++)
            values[i] *= *factors;
}

static bool compute_merged(const struct computation *computation, struct stretch stretch,
                           double *out)
{
    const struct merge *merge = (const struct merge *)computation;
    if (!compute_sum(merge, stretch, out))
        return false;
    if (!merge->lengths.tensor)
        return true;
    const float *factors = memo_get(merge->base->set->memo, find_factors, merge, stretch.error);
    if (!factors)
        return false;
    uint64_t width = merge->product.columns.length;
    bool by_column = merge->lengths.are_of_columns;
    for (size_t done = 0; done < stretch.count;) {
        uint64_t row = (stretch.first + done) / width;
        uint64_t column = (stretch.first + done) % width;
        size_t count = MIN(stretch.count - done, width - column);
        scale_outputs(out + done, count, &factors[by_column ? column : row], by_column);
        done += count;
    }
    return true;
}

static bool compute_update(const struct computation *computation, struct stretch stretch,
                           double *out)
{
    const struct merge *merge = ((const struct update *)computation)->merge;
    return compute_merged(&merge->computation, stretch, out) &&
           stretch_add(stretch, merge->base, -1, out);
}

const struct tensor *merged_weight(const struct tensor *base, struct product product,
                                   struct lengths lengths, struct arena *arena, struct error *error)
{
    struct merge *merge = ARENA_NEW(arena, struct merge, 1, error);
    struct update *update = ARENA_NEW(arena, struct update, 1, error);
    struct tensor *merged = ARENA_NEW(arena, struct tensor, 1, error);
    if (!merge || !update || !merged || !arena_defer(arena, product_forget, &merge->product, error))
        return NULL;
    struct ingredients ingredients = {.items = merge->ingredients, .count = lengths.tensor ? 4 : 3};
    *merge = (struct merge){
        .computation = {.ingredients = ingredients, .compute = compute_merged},
        .ingredients = {base, product.rows.tensor, product.columns.tensor, lengths.tensor},
        .base = base,
        .product = product,
        .lengths = lengths};
    update->computation =
        (struct computation){.ingredients = ingredients, .compute = compute_update};
    update->merge = merge;
    update->tensor = computed_tensor(base, DTYPE_FLOAT64, &update->computation);
    merge->computation.ingredients.rescales = lengths.tensor;
    merge->computation.ingredients.update = &update->tensor;
    *merged = computed_tensor(base, base->dtype, &merge->computation);
    return merged;
}

/* That is a product of rank one, with a single row. */
const struct tensor *merged_bias(const struct tensor *base, const struct tensor *addend,
                                 float scale, struct arena *arena, struct error *error)
{
    struct tensor *one = ARENA_NEW(arena, struct tensor, 1, error);
    if (!one)
        return NULL;
    *one = filled_tensor(&(struct tensor){.key = base->key, .elements = 1, .set = base->set},
                         DTYPE_FLOAT32, FILL_ONES);
    struct product product = {.rows = {.tensor = one, .length = 1},
                              .columns = {.tensor = addend, .length = addend->elements},
                              .rank = 1,
                              .scale = scale};
    return merged_weight(base, product, (struct lengths){0}, arena, error);
}
