/* Whether B's op applies a weight as A's does: by the same arithmetic, along the same axis. */
#include "analysis/match/placement/placement.h"

static enum effect effect_of(const struct weight *weight)
{
    static const enum effect by_kind[USE_UNUSED + 1] = {
        [USE_BIAS] = EFFECT_ADDS,        [USE_RECURRENT_BIAS] = EFFECT_ADDS,
        [USE_SHIFT] = EFFECT_ADDS,       [USE_MEAN] = EFFECT_SUBTRACTS,
        [USE_SCALE] = EFFECT_MULTIPLIES,
    };
    enum effect shown = weight->hints.site.application.effect;
    return shown ? shown : by_kind[weight->hints.use.kind];
}

static void check_effect(const struct placing *placing, struct weight *weight,
                         const struct weight *host)
{
    static const char *const phrases[] = {
        [EFFECT_ADDS] = "adds it",
        [EFFECT_SUBTRACTS] = "subtracts it",
        [EFFECT_MULTIPLIES] = "multiplies by it",
        [EFFECT_DIVIDES] = "divides by it",
        [EFFECT_PREPENDS] = "puts it before the data",
        [EFFECT_APPENDS] = "puts it after the data",
    };
    enum effect own = effect_of(weight);
    enum effect other = effect_of(host);
    if (!own || !other || own == other)
        return;
    /* A name is no proof of what the code that goes with it does. */
    bool is_guess = is_by_name(weight) || is_by_name(host);
    bool is_bias = weight->hints.use.kind == USE_BIAS || host->hints.use.kind == USE_BIAS;
    /* In the first step of an unrolled GRU, the reset gate multiplies a bare bias. */
    bool is_unrolled = host->hints.use.op == LAYER_GRU && weight->hints.use.op == LAYER_OTHER;
    if (weight->hints.site.is_shared || host->hints.site.is_shared || is_unrolled ||
        (is_guess && (!is_bias || is_under_own_name(weight))))
        leave_open(weight, "B does another kind of arithmetic with it");
    else
        misplace(weight, workspace_printf(placing->work, "B %s, where A %s; do as A does",
                                          phrases[other], phrases[own]));
}

/* A converter may have moved a single number from the graph into the op. */
static void check_factor(struct weight *weight, struct application own, struct application other)
{
    if (own.has_factor == other.has_factor && (!own.has_factor || own.factor == other.factor))
        return;
    if (other.has_factor && other.factor == 0)
        misplace(weight, "B's op multiplies it by 0; set its alpha and beta to 1");
    else
        leave_open(weight, "the two ops multiply it by different factors");
}

/* A converter may unroll a recurrent layer, or keep one copy of equal weights. */
static bool is_applied_again(const struct placing *placing, const struct weight *weight)
{
    const struct layer_pair *pair = pair_of(placing, weight);
    struct site other = weight->partners[0]->hints.site;
    return pair && !pair->is_repeated && other.is_shared && other.application.effect &&
           !weight->hints.site.is_shared && !is_by_name(weight) &&
           !op_is_recurrent(weight->hints.use.op);
}

void check_application(const struct placing *placing, struct weight *weight)
{
    const struct weight *host = weight->partners[0];
    struct application own = weight->hints.site.application;
    struct application other = host->hints.site.application;
    if (weight->has_double)
        return;
    if (own.along && other.along && own.along != other.along)
        misplace(weight,
                 own.along == ALONG_CHANNELS
                     ? "B applies it along another axis; apply it along the channels"
                     : "B applies it along the channels; apply it along the axis that A does");
    if (!is_kept(weight))
        return;
    if (own.reset_place && other.reset_place && own.reset_place != other.reset_place)
        misplace(weight,
                 own.reset_place == RESET_AFTER
                     ? "B's GRU resets its state before the kernel; set reset_after or "
                       "linear_before_reset"
                     : "B's GRU resets after the kernel; it needs a GRU that resets before it");
    check_effect(placing, weight, host);
    check_factor(weight, own, other);
    if (is_applied_again(placing, weight))
        leave_open(weight, "B applies it in more places than A does");
}
