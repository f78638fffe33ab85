/* A weight of A that is a base plus an adapter's update. The update is often smaller than one step
 * of bfloat16, so the usual leeway would pass a B without it, and none would fail a sound merge for
 * another order of its sums. So B is set against the sum before it is rounded. */
#include "analysis/match/steps.h"

#include "analysis/match/placement/placement.h"
#include "analysis/match/settle.h"
#include "base/interrupt.h"
#include "base/real.h"
#include "model/ties.h"
#include "tensor/quantization.h"

#include <float.h>

#define BLOCK 4096
#define FLOAT32_NOISE 0x1p-20 /* what the order of the sums may change, relative to their terms */
#define NARROW_NOISE_STEPS 4  /* of an update that was worked out in a type of 16 bits */
#define NEAREST_MULTIPLE 0.02 /* to 1, that counts as another */
#define NEAREST_RESCALED 0.25 /* the same where whole rows share the error of their factor */
#define SIGNIFICANCE 6        /* standard errors */

struct merge_check {
    struct pairing pairing;
    /* Sums over the elements, in which a change is counted from the base. */
    double update_squared;
    double change_squared;
    double change_by_update;
    double own_change_by_update; /* of A, whose rounding may swallow a part of the update */
    double leeway_squared;
};

struct block {
    double base[BLOCK];
    double update[BLOCK];
    double a[BLOCK];
    double b[BLOCK];
    size_t count;
};

static const struct tensor *update_of(const struct weight *weight)
{
    return tensor_ingredients(weight->tensor).update;
}

/* Half a step of the type. */
static struct rounding nearest_of(const struct tensor *tensor)
{
    if (tensor->dtype == DTYPE_BFLOAT16)
        return (struct rounding){.relative = 0x1p-8, .smallest = FLT_MIN};
    if (tensor->dtype == DTYPE_FLOAT16)
        return (struct rounding){.relative = 0x1p-11, .smallest = 0x1p-14};
    return (struct rounding){.relative = 0x1p-24, .smallest = FLT_MIN};
}

static bool read_block(const struct pairing *pairing, uint64_t first, struct block *block)
{
    struct weight *a = pairing->a.weight;
    struct weight *b = pairing->b.weight;
    struct error error;
    if (!keep_going(&error) ||
        !reals_read(tensor_origin(a->tensor), first, block->count, block->base, &error) ||
        !reals_read(update_of(a), first, block->count, block->update, &error) ||
        !reals_read(a->tensor, first, block->count, block->a, &error))
        return weight_fail(a, &error);
    return reals_read(b->tensor, first, block->count, block->b, &error) || weight_fail(b, &error);
}

static double usual_size(const double *values, size_t count)
{
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += isfinite(values[i]) ? values[i] * values[i] : 0;
    return sqrt(squares / (double)count);
}

static void add_block(struct merge_check *check, const struct block *block, uint64_t first)
{
    const struct weight *a = check->pairing.a.weight;
    struct rounding of_a = nearest_of(a->tensor);
    struct rounding of_b = nearest_of(check->pairing.b.weight->tensor);
    double coarsest = MAX(of_a.relative, of_b.relative);
    double noise = MAX(FLOAT32_NOISE, NARROW_NOISE_STEPS * coarsest);
    bool rescales = tensor_ingredients(a->tensor).rescales;
    double usual_update = usual_size(block->update, block->count);
    for (size_t i = 0; i < block->count; i++) {
        double base = block->base[i];
        double update = block->update[i];
        double change = block->b[i] - base;
        double leeway = rounding_at(of_b, block->b[i]) + FLOAT32_NOISE * fabs(base) +
                        noise * (fabs(update) + usual_update);
        if (rescales)
            leeway += noise * fabs(base);
        /* B may have been cast before it was merged, or after. */
        if (of_a.relative != of_b.relative)
            leeway += of_a.relative > of_b.relative ? rounding_at(of_a, block->a[i])
                                                    : rounding_at(of_b, base);
        double distance = distance_between(block->a[i], block->b[i]);
        double excess = distance == 0 ? 0 : distance_between(base + update, block->b[i]);
        struct deviation element = {
            .compared = 1,
            .differing = !distance_within(excess, leeway + tolerance_at(a->work, block->b[i])),
            .largest = distance,
            .at = first + i,
            .measured = 1,
            .squared_error = distance * distance,
            .squared_size = isfinite(block->a[i]) ? block->a[i] * block->a[i] : 0};
        deviation_add(&check->pairing.deviation, element);
        check->update_squared += update * update;
        check->change_squared += change * change;
        check->change_by_update += change * update;
        check->own_change_by_update += (block->a[i] - base) * update;
        check->leeway_squared += leeway * leeway;
    }
}

static void compare_merge(void *checks, size_t number)
{
    struct merge_check *check = &((struct merge_check *)checks)[number];
    struct weight *weight = check->pairing.a.weight;
    struct block block;
    for (uint64_t first = 0; first < weight->elements; first += BLOCK) {
        block.count = MIN(weight->elements - first, BLOCK);
        if (!read_block(&check->pairing, first, &block))
            return;
        add_block(check, &block, first);
        weight->work->options.progress->done += weight_bytes(weight, block.count);
    }
}

/* The multiple of the update that best explains how B differs from the base. */
struct fit {
    double multiple;
    bool explains_all;
    bool is_surely_another; /* than a sound merge shows */
};

static struct fit fit_of(const struct merge_check *check)
{
    const struct pairing *pairing = &check->pairing;
    double multiple = check->change_by_update / check->update_squared;
    double residue = fmax(check->change_squared - multiple * check->change_by_update, 0);
    double standard_error =
        sqrt(residue / (double)pairing->deviation.compared / check->update_squared);
    double own = check->own_change_by_update / check->update_squared;
    bool rescales = tensor_ingredients(pairing->a.weight->tensor).rescales;
    double least_offset =
        MAX(rescales ? NEAREST_RESCALED : NEAREST_MULTIPLE, SIGNIFICANCE * standard_error);
    bool is_rounded_alike = pairing->a.weight->tensor->dtype == pairing->b.weight->tensor->dtype;
    bool is_like_own = fabs(multiple - own) <= least_offset;
    bool is_whole = fabs(multiple - 1) <= least_offset;
    return (struct fit){.multiple = multiple,
                        .explains_all =
                            residue <= check->leeway_squared * MAX(multiple * multiple, 1),
                        .is_surely_another = !is_like_own && (is_rounded_alike || !is_whole)};
}

static const char *reason_for(struct workspace *work, struct fit fit)
{
    if (fabs(fit.multiple) < NEAREST_MULTIPLE)
        return "B holds 0 times the adapter's update: it is the base's, unmerged";
    return workspace_printf(work, "B holds %s times the adapter's update",
                            real_format(fit.multiple, 'g', 3).text);
}

/* What is neither the merge nor another multiple is left to the other steps. */
static void judge(struct merge_check *check)
{
    struct pairing *pairing = &check->pairing;
    struct weight *weight = pairing->a.weight;
    struct workspace *work = weight->work;
    if (pairing->deviation.compared != weight->elements)
        return;
    struct fit fit = fit_of(check);
    bool is_tolerant = work->options.absolute > 0 || work->options.relative > 0;
    bool is_another_multiple =
        fit.explains_all && fit.is_surely_another && (pairing->deviation.differing || !is_tolerant);
    if (pairing->deviation.differing && !is_another_multiple)
        return;
    struct finding finding = finding_of(pairing, 1, weight);
    if (is_another_multiple) {
        finding.verdict = VERDICT_DIFFERS;
        finding.reason = reason_for(work, fit);
    }
    weight->has_its_update = !is_another_multiple;
    settle_pairings(finding, pairing, 1);
}

/* A head that A ties to its table may be stored only once in B. */
static struct weight *counterpart_of(const struct model_side *a, const struct weight *weight)
{
    if (weight->namesake || !weight->hints.site.is_head)
        return weight->namesake;
    for (size_t i = 0; i < a->count && workspace_spend(a->work, cost_of_skipping(i)); i++)
        if (a->weights[i].namesake && are_tied(a->model, a->weights[i].tensor, weight->tensor))
            return a->weights[i].namesake;
    return NULL;
}

static bool is_comparable(const struct weight *weight, const struct weight *counterpart)
{
    const struct tensor *other = counterpart->tensor;
    return weight_is_open(counterpart) && shape_equal(weight->tensor->shape, other->shape) &&
           !tensor_is_quantized(other) && tensor_dtype(other)->kind == KIND_FLOAT &&
           other->element_size > 1;
}

void pair_merges(struct model_side *a, struct model_side *b)
{
    AUTO(buffer_free) struct buffer list = {0};
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        bool is_merged = weight_is_open(weight) && update_of(weight);
        struct weight *counterpart = is_merged ? counterpart_of(a, weight) : NULL;
        if (!counterpart || !is_comparable(weight, counterpart))
            continue;
        struct merge_check check = {
            .pairing = {.a = whole_part(weight), .b = whole_part(counterpart)}};
        pairing_keep_order(&check.pairing);
        BUFFER_PUSH(&list, check);
        a->work->options.progress->total += weight_bytes(weight, weight->elements);
    }
    if (!workspace_buffer_ok(a->work, &list))
        return;
    struct merge_check *checks = BUFFER_ITEMS(&list, struct merge_check);
    size_t count = BUFFER_COUNT(&list, struct merge_check);
    workspace_run(a->work, count, compare_merge, checks);
    for (size_t i = 0; i < count && !a->work->failed; i++)
        judge(&checks[i]);
}

void doubt_merges(struct model_side *a, struct model_side *b)
{
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++)
        if (update_of(weight) && !weight->has_its_update && weight->finding.coarser_type)
            leave_open(weight, "rounding may hide whether B has the adapter's update");
}
