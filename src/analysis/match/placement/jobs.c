/* Whether a weight does in B what it does in A: a mean is still the mean, and a bias is added. */
#include "analysis/match/placement/placement.h"

static bool is_a_job(enum use_kind kind)
{
    return kind_is_matrix(kind) || kind_is_vector(kind);
}

static bool adds(enum use_kind kind)
{
    return kind_is_bias(kind) || kind == USE_SHIFT;
}

bool are_table_and_kernel(const struct weight *a, const struct weight *b)
{
    enum use_kind first = a->hints.use.kind;
    enum use_kind second = b->hints.use.kind;
    return (first == USE_TABLE && second == USE_KERNEL) ||
           (first == USE_KERNEL && second == USE_TABLE);
}

/* A converter may make a kernel of a scale, and one kernel may hold a recurrent layer's two. */
bool jobs_conflict(const struct weight *a, const struct weight *b)
{
    enum use_kind first = a->hints.use.kind;
    enum use_kind second = b->hints.use.kind;
    if (second == USE_UNUSED)
        return first != USE_UNUSED;
    if (kind_is_vector(first) && kind_is_vector(second))
        return first != second && !(adds(first) && adds(second));
    bool are_recurrent = op_is_recurrent(a->hints.use.op) && op_is_recurrent(b->hints.use.op);
    return are_recurrent && kind_is_matrix(first) && kind_is_matrix(second) && first != second &&
           (a->elements == b->elements || (a->hints.site.gates && b->hints.site.gates));
}

enum projection shown_projection(const struct weight *weight)
{
    const struct weight *host = weight->partners[0];
    struct site site = host->hints.site;
    enum projection own = weight->hints.site.projection;
    return site.projection == own || site.fuses_in_order || host->hints.use.op == LAYER_ATTENTION
               ? own
               : PROJECTION_NONE;
}

bool is_neutral(struct weight *weight)
{
    enum use_kind kind = weight->hints.use.kind;
    return kind_is_vector(kind) && weight_is_all(weight, kind == USE_SCALE || kind == USE_VARIANCE);
}

static void check_host(const struct placing *placing, struct weight *weight,
                       const struct weight *host)
{
    struct use own = weight->hints.use;
    struct use other = host->hints.use;
    if (jobs_conflict(weight, host) && other.kind == USE_UNUSED)
        misplace(weight, "no output of B depends on it; give it to the op that should take it");
    else if (jobs_conflict(weight, host) && is_kept(weight))
        misplace(weight,
                 workspace_printf(placing->work, "B uses it as the %s; it belongs in the %s",
                                  use_kind_name(other.kind), use_kind_name(own.kind)));
    bool are_plain_operands =
        other.op == LAYER_OTHER && !own.kind && !other.kind && weight->hints.site.layer;
    if (!is_kept(weight) || is_under_own_name(weight) || weight->rank > 1 || are_plain_operands)
        return;
    if (!is_a_job(own.kind))
        leave_open(weight, "A does not record what it is for");
    else if (!is_a_job(other.kind) && other.op != LAYER_OTHER)
        leave_open(weight, "B does not record what it is for");
    else if (is_a_job(other.kind) && kind_is_vector(own.kind) != kind_is_vector(other.kind))
        leave_open(weight, "B does another kind of arithmetic with it");
}

/* A weight that is one number throughout has been found by chance, if it has no layer to go by. */
void check_job(const struct placing *placing, struct weight *weight)
{
    if (!weight_varies(weight) || weight->hints.use.kind == USE_UNUSED)
        return;
    for (size_t i = 0; i < weight->piece_count; i++)
        if (weight->pieces[i].varies || weight->piece_count == 1)
            check_host(placing, weight, weight->pieces[i].host);
    if (weight->finding.verdict == VERDICT_FOLDED && !weight->carrier && !weight->piece_count &&
        weight->hints.use.evidence <= EVIDENCE_NAME)
        leave_open(weight, "A does not record that it may be changed so");
}

static bool has_left_table(const struct weight *weight)
{
    return is_kept(weight) && weight->hints.use.kind == USE_TABLE &&
           weight->partners[0]->hints.use.kind != USE_TABLE;
}

static bool has_taken_table(const struct weight *head, const struct weight *table)
{
    return is_kept(head) && head->elements == table->elements &&
           head->hints.use.kind != USE_TABLE && head->partners[0]->hints.use.kind == USE_TABLE &&
           head->first.value != table->first.value;
}

/* Either may serve as the other, where they are tied. But then they do not change places. */
void check_tables(const struct placing *placing)
{
    const struct model_side *a = placing->sides[IN_A];
    for (struct weight *table = a->weights; table < a->weights + a->count; table++) {
        for (size_t i = 0; has_left_table(table) && i < a->count &&
                           workspace_spend(placing->work, cost_of_skipping(i));
             i++) {
            struct weight *head = &a->weights[i];
            if (!has_taken_table(head, table))
                continue;
            const char *reason = workspace_printf(
                placing->work, "B looks up rows in %s and multiplies by %s; swap the two",
                head->path.data, table->path.data);
            misplace(table, reason);
            misplace(head, reason);
        }
    }
}
