#include "analysis/match/fold/judge.h"

#include "analysis/match/settle.h"

#define MOST_MEMBERS (2 + 4 * PLACES)

static bool is_transposed_convolution(const struct fold *fold, int axis)
{
    const struct weight *kernel = fold->kernel;
    const struct layout *layout = &fold->kernel_found.pairing.layout;
    bool leads_in_b = layout->how & HOW_TRANSPOSED && layout->order_count > 0 &&
                      layout->order[0] == kernel->axes[axis];
    if (kernel->rank <= 2 || kernel->hints.is_ordinary_convolution)
        return false;
    return leads_in_b || kernel->hints.seems_transposed_convolution;
}

bool fold_has_right_axes(const struct fold *fold)
{
    const struct weight *kernel = fold->kernel;
    if (kernel->rank < 2 || kernel->hints.job != JOB_KERNEL)
        return true;
    bool has_outputs_first = kernel->hints.has_outputs_first;
    int outputs = has_outputs_first ? 0 : kernel->rank - 1;
    int inputs = has_outputs_first ? 1 : kernel->rank - 2;
    const struct affine *before = &fold->affines[BEFORE];
    const struct affine *after = &fold->affines[AFTER];
    bool is_crossed = (before->is_present && before->axis == outputs) ||
                      (after->is_present && after->axis == inputs);
    /* A Dense kernel always has its outputs last. A PyTorch weight may be either way round. */
    if (!has_outputs_first && kernel->tensor->shape.rank == 2)
        return !is_crossed;
    return !is_crossed || kernel->dims[inputs] != kernel->dims[outputs] ||
           is_transposed_convolution(fold, inputs);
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
        settle(members[i], of_vectors, hosts, COUNT_OF(hosts));
    }
    claim(kernel_host, of_kernel, members, scaling_count);
    claim(bias_host, of_vectors, members, count);
    if (fold->kernel->tensor)
        settle_pairings(of_kernel, &fold->kernel_found.pairing, 1);
}
