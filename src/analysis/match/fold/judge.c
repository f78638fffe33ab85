#include "analysis/match/fold/judge.h"

#include "analysis/match/compare/loss.h"
#include "analysis/match/settle.h"

#define MOST_MEMBERS (2 + 4 * PLACES)

static bool scales_axis(const struct fold *fold, enum place place, struct axes axes,
                        enum axis meaning)
{
    const struct affine *affine = &fold->affines[place];
    return affine->is_present && affine->axis >= 0 &&
           axes.of[fold->kernel->axes[affine->axis]] == meaning;
}

bool fold_has_right_axes(const struct fold *fold)
{
    const struct weight *kernel = fold->kernel;
    if (kernel->rank < 2)
        return true;
    struct shape shape = kernel->tensor->shape;
    struct axes axes =
        axes_beside(&kernel->hints, shape.rank, &fold->kernel_found.pairing.b.weight->hints);
    const uint8_t *inputs = memchr(axes.of, AXIS_IN, axes.count);
    const uint8_t *outputs = memchr(axes.of, AXIS_OUT, axes.count);
    if (!inputs || !outputs || kernel->hints.use.op == LAYER_DEPTHWISE_CONV ||
        shape.dims[inputs - axes.of] != shape.dims[outputs - axes.of])
        return true;
    return !scales_axis(fold, BEFORE, axes, AXIS_OUT) && !scales_axis(fold, AFTER, axes, AXIS_IN);
}

bool fold_find_kernel(const struct folding *folding, struct fold *fold)
{
    struct part part = folded_kernel(fold);
    if (!index_find(&folding->to->index, &part, &fold->kernel_found))
        return false;
    return fold_has_right_axes(fold);
}

static void print_affine(struct buffer *out, const struct affine *affine)
{
    const struct vector *anchor = norm_anchor(affine->norm);
    buffer_add_text(out, out->size ? " and " : "with ");
    if (!anchor) {
        buffer_printf(out, "a factor of 1/%.4g", 1 / affine->scaling.constant);
        return;
    }
    buffer_add_span(out, anchor->scope.size ? anchor->scope : anchor->weight->path);
    if (affine->norm.variance && recorded_epsilon(affine->norm) == 0)
        buffer_printf(out, " (epsilon %g)", affine->scaling.epsilon);
}

static const char *describe(const struct fold *fold)
{
    AUTO(buffer_free) struct buffer text = {0};
    for (int place = 0; place < PLACES; place++)
        if (fold->affines[place].is_present)
            print_affine(&text, &fold->affines[place]);
    return workspace_printf(fold->kernel->work, "%s", buffer_text(&text));
}

/* A normalization before a layer may also feed another. One after it is then applied twice. */
static bool is_also_kept(const struct fold *fold)
{
    for (int place = AFTER; fold->kernel->tensor && place <= LATER; place++) {
        const struct vector *anchor = norm_anchor(fold->affines[place].norm);
        if (anchor && !anchor->is_constant && anchor->weight->finding.verdict == VERDICT_EXACT)
            return true;
    }
    return false;
}

/* The kernel comes first, then what scales it, then what goes only into the bias. */
static size_t list_members(const struct fold *fold, struct weight **members, size_t *scaling_count)
{
    size_t count = 0;
    members[count++] = fold->kernel->tensor ? fold->kernel : NULL;
    for (int place = 0; place < PLACES; place++) {
        members[count++] = weight_of(fold->affines[place].norm.gamma);
        members[count++] = weight_of(fold->affines[place].norm.variance);
    }
    *scaling_count = count;
    for (int place = 0; place < PLACES; place++) {
        members[count++] = weight_of(fold->affines[place].beta);
        members[count++] = weight_of(fold->affines[place].mean);
    }
    members[count++] = weight_of(fold->bias);
    return count;
}

static struct finding kernel_finding(const struct fold *fold, const char *mistake)
{
    const struct weight *like =
        fold->kernel->tensor ? fold->kernel : norm_anchor(fold->affines[AFTER].norm)->weight;
    struct finding finding = finding_of(&fold->kernel_found.pairing, 1, like);
    finding.verdict = MAX(finding.verdict, VERDICT_FOLDED);
    finding.fold = describe(fold);
    if (mistake) {
        finding.verdict = VERDICT_DIFFERS;
        finding.reason = mistake;
    } else if (verdict_passes(finding.verdict) && is_also_kept(fold)) {
        finding.verdict = VERDICT_SUSPECT;
        finding.reason = "B also has the normalization by itself, and may apply it twice";
    }
    return finding;
}

/* The finding for the vectors of a fold whose kernel has that verdict. */
static struct finding vectors_finding(const struct weight *kernel, enum verdict verdict,
                                      const char *mistake)
{
    struct finding finding = {.verdict = VERDICT_FOLDED, .fold = "into a factor and a shift"};
    if (kernel->tensor)
        finding.fold = workspace_printf(kernel->work, "into %s", kernel->path.data);
    if (verdict != VERDICT_DIFFERS)
        return finding;
    finding.verdict = VERDICT_DIFFERS;
    finding.reason = mistake;
    if (!mistake)
        finding.reason = kernel->tensor ? "the folded kernel differs" : "the factor differs";
    return finding;
}

static struct weight *carrier_of(const struct fold *fold)
{
    if (fold->last_kernel)
        return fold->last_kernel;
    return fold->kernel->tensor ? fold->kernel : norm_anchor(fold->affines[AFTER].norm)->weight;
}

void fold_settle(const struct fold *fold, const char *mistake)
{
    struct weight *kernel_host = fold->kernel_found.pairing.b.weight;
    struct weight *bias_host = fold->bias_found.b.weight;
    struct weight *members[MOST_MEMBERS];
    size_t scaling_count;
    size_t count = list_members(fold, members, &scaling_count);
    struct finding of_kernel = kernel_finding(fold, mistake);
    struct finding of_vectors = vectors_finding(fold->kernel, of_kernel.verdict, mistake);
    for (size_t i = 1; i < count; i++) {
        if (!members[i])
            continue;
        /* What was found in B by itself, or in a sound fold, is not to blame for this one. */
        if (!weight_is_open(members[i]) && !verdict_passes(of_kernel.verdict))
            continue;
        struct weight *hosts[] = {i < scaling_count ? kernel_host : NULL, bias_host};
        of_vectors.loss = i < scaling_count ? of_kernel.loss
                                            : loss_of(&fold->bias_found.deviation, bias_host, true);
        settle(members[i], of_vectors, hosts, COUNT_OF(hosts));
        members[i]->carrier = carrier_of(fold);
    }
    claim(kernel_host, of_kernel, members, scaling_count);
    claim(bias_host, of_vectors, members, count);
    if (fold->kernel->tensor)
        settle_pairings(of_kernel, &fold->kernel_found.pairing, 1);
}
