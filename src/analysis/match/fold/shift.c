#include "analysis/match/fold/shift.h"

#include <float.h>

#define BLOCK 2048
#define STEPS_IN_SHIFTING 4
#define HIGHEST_COST 100000 /* of reading a kernel, so that a large one does not end the search */

static struct real real_of(const struct vector *vector, uint64_t channel)
{
    return vector ? vector->weight->held[channel] : (struct real){0};
}

/* Puts `input` through the affine. `magnitude` is that of the terms that make it up. */
static struct real shifted(const struct affine *affine, uint64_t channel, struct real input,
                           double magnitude)
{
    const struct scaling *scaling = &affine->scaling;
    double factor = affine->is_present ? scaling_factor(scaling, channel) : 1;
    double error = scaling_error(scaling) + STEPS_IN_SHIFTING * FLT_EPSILON / 2;
    struct real mean = real_of(affine->mean, channel);
    struct real beta = real_of(affine->beta, channel);
    beta.value += affine->offset;
    magnitude = (magnitude + fabs(mean.value)) * fabs(factor) + fabs(beta.value);
    return (struct real){.value = (input.value - mean.value) * factor + beta.value,
                         .bound = (input.bound + mean.bound) * fabs(factor) + beta.bound +
                                  magnitude * error};
}

static struct real shifted_if_present(const struct affine *affine, uint64_t channel,
                                      struct real input)
{
    return affine->is_present ? shifted(affine, channel, input, fabs(input.value)) : input;
}

struct real fold_bias_at(const struct fold *fold, const struct real *carried, uint64_t channel)
{
    struct real bias = real_of(fold->bias, channel);
    struct real shift = carried[channel];
    struct real sum = {.value = bias.value + shift.value, .bound = bias.bound + shift.bound};
    sum = shifted(&fold->affines[AFTER], channel, sum, fabs(bias.value) + fabs(shift.value));
    return shifted_if_present(&fold->affines[LATER], channel, sum);
}

static bool is_zeros(const struct vector *vector)
{
    return !vector || (vector->is_constant && vector->weight->first.value == 0);
}

static bool affine_shifts(const struct affine *affine)
{
    return !is_zeros(affine->mean) || !is_zeros(affine->beta) || affine->offset != 0;
}

bool fold_shifts_inputs(const struct fold *fold)
{
    return affine_shifts(&fold->affines[EARLIER]) || affine_shifts(&fold->affines[BEFORE]);
}

bool fold_carry_shift(const struct fold *fold, const struct real *incoming, struct real *carried)
{
    const struct affine *before = &fold->affines[BEFORE];
    struct weight *kernel = fold->kernel;
    /* The errors of a long sum mostly cancel, and grow with the root of its length. */
    double error = sqrt((double)kernel->elements / (double)fold->outputs.count) * FLT_EPSILON / 2;
    struct real reals[BLOCK];
    memset(carried, 0, fold->outputs.count * sizeof *carried);
    if (!incoming && !fold_shifts_inputs(fold))
        return workspace_spend(kernel->work, 1);
    for (uint64_t first = 0; first < kernel->elements; first += BLOCK) {
        size_t count = MIN(kernel->elements - first, BLOCK);
        if (!weight_read(kernel, first, count, reals))
            return false;
        for (size_t i = 0; i < count; i++) {
            uint64_t input = channel_of(before->scaling.channels, first + i);
            struct real passed = incoming ? incoming[input] : (struct real){0};
            passed = shifted_if_present(&fold->affines[EARLIER], input, passed);
            struct real shift = shifted(before, input, passed, fabs(passed.value));
            struct real *sum = &carried[channel_of(fold->outputs, first + i)];
            double term = reals[i].value * shift.value;
            sum->value += term;
            sum->bound += fabs(term) * error + fabs(reals[i].value) * shift.bound +
                          reals[i].bound * fabs(shift.value);
        }
    }
    workspace_spend(kernel->work, MIN(kernel->elements / 8, HIGHEST_COST));
    return true;
}
