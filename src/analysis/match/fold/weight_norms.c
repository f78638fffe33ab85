/* PyTorch keeps some kernels as their makings, which exporters multiply out. A weight normalization
 * is g * v / |v|, with a norm for each index on the one axis that g has. A spectral normalization
 * is W / (u . W v), with W as a matrix that has a row for each element of u. A pruned
 * kernel is W times a mask. */
#include "analysis/match/steps.h"

#include "analysis/match/fold/fold.h"
#include "analysis/match/settle.h"

#include <float.h>

#define BLOCK 2048
#define STEPS_IN_SUMMING 8

/* In a spectral norm. With more, any multiple of the kernel would fit. */
#define LARGEST_ERROR 1e-3

static bool find_channels(const struct weight *direction, const struct weight *length,
                          struct channels *channels)
{
    struct channels choices[MOST_CHANNEL_CHOICES];
    channel_choices(direction, choices);
    *channels = (struct channels){.stride = 1, .count = 1};
    for (int axis = 0; length->rank == 1 && axis < direction->rank; axis++)
        if (direction->axes[axis] == length->axes[0])
            *channels = choices[axis];
    return channels->count == length->elements;
}

static bool add_squares(struct weight *direction, struct channels channels, struct real *sums)
{
    struct real reals[BLOCK];
    memset(sums, 0, channels.count * sizeof *sums);
    for (uint64_t first = 0; first < direction->elements; first += BLOCK) {
        size_t count = MIN(direction->elements - first, BLOCK);
        if (!weight_read(direction, first, count, reals))
            return false;
        for (size_t i = 0; i < count; i++)
            sums[channel_of(channels, first + i)].value += reals[i].value * reals[i].value;
    }
    return true;
}

/* Settles the kernel, and the vectors that scale it, if the other model has the product. */
static void pair_scaled(struct weight *kernel, const struct scaling *scaling,
                        struct weight *const *vectors, size_t count, struct model_side *to)
{
    struct part part = {.weight = kernel, .elements = kernel->elements, .scalings = {scaling}};
    struct counterpart found;
    if (!index_find(&to->index, &part, &found))
        return;
    index_take(&to->index, found.entry);
    struct finding finding = finding_of(&found.pairing, 1, kernel);
    finding.verdict = MAX(finding.verdict, VERDICT_FOLDED);
    finding.fold = count == 1 ? workspace_printf(to->work, "with %s", vectors[0]->path.data)
                              : "with its spectral norm";
    settle_pairings(finding, &found.pairing, 1);
    struct finding merged = {.verdict = VERDICT_FOLDED,
                             .fold = workspace_printf(to->work, "into %s", kernel->path.data),
                             .loss = finding.loss};
    for (size_t i = 0; i < count; i++) {
        settle(vectors[i], merged, &found.pairing.b.weight, 1);
        vectors[i]->carrier = kernel;
    }
}

static void pair_weight_norm(struct weight *direction, struct weight *length, struct model_side *to)
{
    struct workspace *work = to->work;
    struct scaling scaling = {.gamma = length, .constant = 1};
    AUTO(buffer_free) struct buffer room = {0};
    if (!weight_hold(length) || !find_channels(direction, length, &scaling.channels))
        return;
    struct real *sums = (void *)buffer_room(&room, length->elements * sizeof *sums);
    if (!workspace_buffer_ok(work, &room) || !add_squares(direction, scaling.channels, sums))
        return;
    struct weight squares = weight_computed(work, sums, length->elements);
    scaling.variance = &squares;
    scaling.variance_error =
        sqrt((double)direction->elements / (double)length->elements) * FLT_EPSILON / 2;
    pair_scaled(direction, &scaling, &length, 1, to);
}

static void pair_pruned(struct weight *kernel, struct weight *mask, struct model_side *to)
{
    struct scaling scaling = {
        .channels = {.stride = 1, .count = kernel->elements}, .gamma = mask, .constant = 1};
    if (weight_hold(mask))
        pair_scaled(kernel, &scaling, &mask, 1, to);
}

/* u . W v, with how far float32 may be off in it. */
static struct real spectral_norm(struct weight *kernel, struct channels rows,
                                 const struct real *left, const struct real *right)
{
    struct real reals[BLOCK];
    struct real norm = {0};
    for (uint64_t first = 0; first < kernel->elements; first += BLOCK) {
        size_t count = MIN(kernel->elements - first, BLOCK);
        if (!weight_read(kernel, first, count, reals))
            break;
        for (uint64_t i = first; i < first + count; i++) {
            uint64_t column = i / rows.stride / rows.count * rows.stride + i % rows.stride;
            double term =
                left[channel_of(rows, i)].value * reals[i - first].value * right[column].value;
            norm.value += term;
            norm.bound += fabs(term) * STEPS_IN_SUMMING * FLT_EPSILON;
        }
    }
    return norm;
}

/* The rows are the first axis, or the second of a transposed convolution. */
static void pair_spectral_norm(struct weight *kernel, struct weight *const *vectors,
                               struct model_side *to)
{
    struct channels choices[MOST_CHANNEL_CHOICES];
    size_t count = channel_choices(kernel, choices);
    if (!weight_hold(vectors[0]) || !weight_hold(vectors[1]) ||
        vectors[0]->elements * vectors[1]->elements != kernel->elements)
        return;
    for (size_t i = 0; i < count && weight_is_open(kernel); i++) {
        if (choices[i].count != vectors[0]->elements)
            continue;
        struct real norm = spectral_norm(kernel, choices[i], vectors[0]->held, vectors[1]->held);
        struct scaling scaling = {.channels = {.stride = kernel->elements, .count = 1},
                                  .constant = 1 / norm.value,
                                  .variance_error = norm.bound / fabs(norm.value)};
        if (scaling.variance_error < LARGEST_ERROR)
            pair_scaled(kernel, &scaling, vectors, 2, to);
    }
}

/* The open weight whose path is the kernel's, with another ending; or NULL. */
static struct weight *weight_beside(const struct model_side *side, const struct weight *kernel,
                                    const char *own_ending, const char *ending)
{
    AUTO(buffer_free) struct buffer path = {0};
    struct span stem = kernel->path;
    if (!span_strip_suffix(&stem, own_ending))
        return NULL;
    buffer_add_span(&path, stem);
    buffer_add_text(&path, ending);
    struct weight *found =
        workspace_buffer_ok(side->work, &path) ? side_find(side, buffer_span(&path)) : NULL;
    return found && found->elements && weight_is_open(found) ? found : NULL;
}

void pair_weight_norms(struct model_side *from, struct model_side *to)
{
    for (size_t i = 0; i < from->count && workspace_spend(from->work, 1); i++) {
        struct weight *kernel = &from->weights[i];
        if (!may_be_kernel(kernel, to))
            continue;
        for (const struct makings *makings = pytorch_makings; makings->kernel; makings++) {
            struct weight *vectors[2] = {
                weight_beside(from, kernel, makings->kernel, makings->vectors[0])};
            if (vectors[0] && makings->vectors[1])
                vectors[1] = weight_beside(from, kernel, makings->kernel, makings->vectors[1]);
            if (vectors[1])
                pair_spectral_norm(kernel, vectors, to);
            else if (vectors[0] && makings->is_masked && vectors[0]->elements == kernel->elements)
                pair_pruned(kernel, vectors[0], to);
            else if (vectors[0] && !makings->is_masked && !makings->vectors[1])
                pair_weight_norm(kernel, vectors[0], to);
        }
    }
}
