#include "analysis/match/fold/judge.h"

#include "analysis/match/settle.h"

#define MOST_MEMBERS (2 + 4 * PLACES)

static bool is_transposed_convolution(const struct fold *fold, int axis)
{
    const struct weight *kernel = fold->kernel;
    const struct layout *layout = &fold->kernel_found.pairing.layout;
    bool leads_in_b = layout->how & HOW_TRANSPOSED && layout->order_count > 0 &&
                      layout->order[0] == kernel->axes[axis];
    return kernel->rank > 2 && !is_known_convolution(kernel) &&
           (leads_in_b || name_mentions(kernel->path, WORDS("transp", "deconv")) ||
            name_has_word_starting(kernel->path, "up"));
}

bool fold_has_right_axes(const struct fold *fold)
{
    const struct weight *kernel = fold->kernel;
    enum job job = naming_of(kernel->path).job;
    if (kernel->rank < 2 || (job != JOB_KERNEL && job != JOB_WEIGHT))
        return true;
    int outputs = job == JOB_KERNEL ? kernel->rank - 1 : 0;
    int inputs = job == JOB_KERNEL ? kernel->rank - 2 : 1;
    const struct affine *before = &fold->affines[BEFORE];
    const struct affine *after = &fold->affines[AFTER];
    bool is_crossed = (before->is_present && before->axis == outputs) ||
                      (after->is_present && after->axis == inputs);
    /* A Dense kernel always has its outputs last. A PyTorch weight may be either way round. */
    if (job == JOB_KERNEL && kernel->tensor->shape.rank == 2)
        return !is_crossed;
    return !is_crossed || kernel->dims[inputs] != kernel->dims[outputs] ||
           is_transposed_convolution(fold, inputs);
}

static void print_affine(struct buffer *out, const struct affine *affine)
{
    const struct vector *anchor = norm_anchor(affine->norm);
    buffer_add_text(out, out->size ? " and " : "with ");
    if (!anchor) {
        buffer_printf(out, "a factor of 1/%.4g", 1 / affine->scaling.constant);
        return;
    }
    buffer_add_span(out, anchor->naming.scope.size ? anchor->naming.scope : anchor->weight->path);
    if (affine->norm.variance && !weight_epsilon(affine->norm.variance->weight))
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
    finding.verdict = mistake ? VERDICT_DIFFERS : MAX(finding.verdict, VERDICT_FOLDED);
    finding.reason = mistake ?: finding.reason;
    finding.fold = describe(fold);
    if (verdict_passes(finding.verdict) && is_also_kept(fold)) {
        finding.verdict = VERDICT_SUSPECT;
        finding.reason = "B also has the normalization by itself, and may apply it twice";
    }
    return finding;
}

void fold_settle(const struct fold *fold, const char *mistake)
{
    struct weight *kernel = fold->kernel;
    struct weight *hosts[] = {fold->kernel_found.pairing.b.weight, fold->bias_found.b.weight};
    struct weight *members[MOST_MEMBERS];
    size_t scaling_count;
    size_t count = list_members(fold, members, &scaling_count);
    struct finding finding = kernel_finding(fold, mistake);
    struct finding shared = {finding.verdict == VERDICT_DIFFERS ? VERDICT_DIFFERS : VERDICT_FOLDED};
    shared.fold = kernel->tensor ? workspace_printf(kernel->work, "into %s", kernel->path.data)
                                 : "into a factor and a shift";
    if (shared.verdict == VERDICT_DIFFERS)
        shared.reason = mistake
                            ?: kernel->tensor ? "the folded kernel differs"
                                              : "the factor differs";

    for (size_t i = 1; i < count; i++) {
        /* What was found in B by itself, or in a sound fold, is not to blame for this one. */
        if (!members[i] || (!weight_is_open(members[i]) && (!verdict_passes(shared.verdict) ||
                                                            finding.verdict == VERDICT_SUSPECT)))
            continue;
        bool scales = i < scaling_count;
        settle(members[i], shared, scales ? hosts : hosts + 1, scales ? 2 : 1);
    }
    claim(hosts[0], finding, members, scaling_count);
    claim(hosts[1], shared, members, count);
    if (kernel->tensor)
        settle_pairings(finding, &fold->kernel_found.pairing, 1);
}
