#include "analysis/match/compare/deviation.h"

#include "analysis/match/compare/blocks.h"
#include "tensor/widen.h"

#define BLOCK 512 /* the values and bounds of both sides fit in a core's first cache */

struct block {
    double values[BLOCK];
    double bounds[BLOCK];
};

VECTORISED static void decode(const struct part *part, const char *elements, size_t count,
                              struct block *restrict block)
{
    if (part_is_plain(part)) {
        struct rounding rounding = weight_rounding(part->weight);
        widen_to_doubles(tensor_dtype(part->weight->tensor), elements, count, block->values);
        for (size_t i = 0; i < count; i++)
            block->bounds[i] = rounding_at(rounding, block->values[i]);
        return;
    }
    const struct real *reals = (const void *)elements;
    for (size_t i = 0; i < count; i++) {
        block->values[i] = reals[i].value;
        block->bounds[i] = reals[i].bound;
    }
}

/* The usual case, without branches. False if any element is not finite. */
VECTORISED static bool look_quickly(const struct workspace *work, const struct block *a,
                                    const struct block *b, size_t count, enum leeway leeway,
                                    struct deviation *sum)
{
    double absolute = work->options.absolute;
    double relative = work->options.relative;
    double largest = 0;
    double largest_differing = 0;
    double squared_error = 0;
    double squared_size = 0;
    double unrounded = 0;
    double differing = 0;
#pragma omp simd reduction(max : largest, largest_differing) reduction(+ : squared_error, squared_size, unrounded, differing)
    for (size_t i = 0; i < count; i++) {
        double distance = fabs(a->values[i] - b->values[i]);
        double rounding = leeway_for(leeway, a->bounds[i], b->bounds[i]);
        bool differs = distance > rounding + (absolute + relative * fabs(b->values[i]));
        double excess = differs ? distance : 0;
        unrounded += distance > rounding ? 1.0 : 0.0;
        differing += differs ? 1.0 : 0.0;
        largest = distance > largest ? distance : largest;
        largest_differing = excess > largest_differing ? excess : largest_differing;
        squared_error += distance * distance;
        squared_size += a->values[i] * a->values[i];
    }
    *sum = (struct deviation){.compared = count,
                              .differing = (uint64_t)differing,
                              .largest = differing ? largest_differing : largest,
                              .measured = count,
                              .squared_error = squared_error,
                              .squared_size = squared_size,
                              .needs_tolerance = unrounded > differing};
    return isfinite(squared_error + squared_size);
}

static struct deviation look_closely(const struct workspace *work, const struct block *a,
                                     const struct block *b, size_t count, enum leeway leeway)
{
    struct deviation sum = {0};
    for (size_t i = 0; i < count; i++) {
        double distance = distance_between(a->values[i], b->values[i]);
        double rounding = leeway_for(leeway, a->bounds[i], b->bounds[i]);
        bool agrees = distance_within(distance, rounding + tolerance_at(work, b->values[i]));
        struct deviation element = {
            .compared = 1,
            .differing = !agrees,
            .largest = distance,
            .at = i,
            .measured = 1,
            .squared_error = distance * distance,
            .squared_size = isfinite(a->values[i]) ? a->values[i] * a->values[i] : 0,
            .needs_tolerance = agrees && !distance_within(distance, rounding)};
        deviation_add(&sum, element);
    }
    return sum;
}

/* A double cannot tell large 64-bit integers apart, so it gets their exact difference. */
static void subtract_integers(const struct dtype *dtype, const char *a_elements,
                              const char *b_elements, size_t count, struct block *a,
                              struct block *b)
{
    for (size_t i = 0; i < count; i++) {
        __int128 difference = widen_integer(dtype, a_elements + i * dtype->size) -
                              widen_integer(dtype, b_elements + i * dtype->size);
        if (difference && a->values[i] == b->values[i]) {
            a->values[i] = (double)difference;
            b->values[i] = 0;
        }
    }
}

struct deviation deviation_between(const struct pairing *pairing, const char *a_elements,
                                   const char *b_elements, size_t count, bool measures_all)
{
    const struct part *a = &pairing->a;
    const struct part *b = &pairing->b;
    const struct workspace *work = a->weight->work;
    enum leeway leeway = leeway_between(a, b);
    size_t a_size = part_element_size(a);
    size_t b_size = part_element_size(b);
    if (!measures_all && are_stored_alike(a, b) &&
        memcmp(a_elements, b_elements, count * a_size) == 0)
        return (struct deviation){.compared = count};
    const struct dtype *dtype = leeway == LEEWAY_NONE ? tensor_dtype(a->weight->tensor) : NULL;
    bool are_integers = dtype && (dtype->kind == KIND_SIGNED || dtype->kind == KIND_UNSIGNED);
    bool has_blocks = pairing_has_blocks(pairing);

    struct deviation sum = {0};
    struct block a_block;
    struct block b_block;
    for (size_t done = 0; done < count; done += BLOCK) {
        const char *a_next = a_elements + done * a_size;
        const char *b_next = b_elements + done * b_size;
        size_t length = MIN(count - done, BLOCK);
        struct deviation part;
        decode(a, a_next, length, &a_block);
        decode(b, b_next, length, &b_block);
        if (are_integers)
            subtract_integers(dtype, a_next, b_next, length, &a_block, &b_block);
        bool is_finite = has_blocks ? compare_runs(pairing, a_block.values, b_block.values,
                                                   b_block.bounds, length, &part)
                                    : look_quickly(work, &a_block, &b_block, length, leeway, &part);
        /* Only the worst difference needs a place. */
        bool is_worst = part.differing && (!sum.differing || part.largest > sum.largest);
        if (!is_finite || (is_worst && !has_blocks))
            part = look_closely(work, &a_block, &b_block, length, leeway);
        part.at += done;
        deviation_add(&sum, part);
    }
    return sum;
}
