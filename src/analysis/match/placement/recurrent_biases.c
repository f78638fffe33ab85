/* A recurrent layer has one bias or two, and only what they add up to counts. The exception is a
 * GRU's new gate, whose recurrent bias goes through the reset gate. */
#include "analysis/match/placement/placement.h"
#include "analysis/match/placement/positions.h"
#include "analysis/match/settle.h"

/* An RNN has one gate without a name. "N" is the recurrent bias of a GRU's new gate. */
#define GATES "ifcozrnN"
#define GATE_COUNT (sizeof GATES)

/* What each model adds, by direction, gate and output. */
struct sums {
    struct buffer of_side[2];
    uint64_t units;
};

static void sums_free(struct sums *sums)
{
    buffer_free(&sums->of_side[IN_A]);
    buffer_free(&sums->of_side[IN_B]);
}

static bool is_bias(const struct weight *weight)
{
    return kind_is_bias(weight->hints.use.kind);
}

static bool has_two_directions(const struct layer_pair *pair, int side)
{
    bool is_seen[2] = {false, false};
    for (size_t i = 0; i < pair->member_counts[side]; i++) {
        const struct weight *weight = pair->members[side][i];
        if (has_axis(weight->hints.use.axes, AXIS_DIRECTIONS) && weight->tensor->shape.dims[0] == 2)
            return true;
        is_seen[weight->hints.site.direction == DIRECTION_BACKWARD] = true;
    }
    return is_seen[0] && is_seen[1];
}

static struct real *sum_at(const struct sums *sums, int side, bool is_second, char gate,
                           uint64_t unit)
{
    size_t row = is_second * GATE_COUNT + (size_t)(strchr(GATES, gate) - GATES);
    return &BUFFER_ITEMS(&sums->of_side[side], struct real)[row * sums->units + unit];
}

/* False if the model does not show what the bias is to its layer. */
static bool add_bias(struct sums *sums, struct weight *bias, bool has_both)
{
    struct reading reading = reading_of(bias, bias->hints.use.axes);
    if (!reading.axes.count || (!reading.gates && bias->hints.use.op != LAYER_RNN) ||
        !bias->elements || bias->elements != bias->tensor->elements || !weight_hold(bias))
        return false;
    if (!sums->units) {
        sums->units = extent_of(&reading).out;
        for (int side = IN_A; side <= IN_B; side++)
            buffer_add_repeated(&sums->of_side[side], 0,
                                2 * GATE_COUNT * sums->units * sizeof(struct real));
    }
    if (extent_of(&reading).out != sums->units ||
        !workspace_buffer_ok(bias->work, &sums->of_side[bias->is_in_b]))
        return false;
    for (uint64_t i = 0; i < bias->elements; i++) {
        struct position at = position_of(&reading, i);
        char gate = (char)(at.gate == 'n' && at.is_recurrent_bias ? 'N' : at.gate);
        struct real *sum = sum_at(sums, bias->is_in_b,
                                  has_both && at.direction == DIRECTION_BACKWARD, gate, at.out);
        sum->value += bias->held[i].value;
        sum->bound += 2 * bias->held[i].bound;
    }
    return true;
}

/* Returns how many biases the side has, or 0 if one of them cannot be added. */
static size_t add_side(struct sums *sums, const struct layer_pair *pair, int side, bool has_both)
{
    size_t count = 0;
    for (size_t i = 0; i < pair->member_counts[side]; i++) {
        struct weight *weight = pair->members[side][i];
        if (!is_bias(weight))
            continue;
        if ((side == IN_A && !has_passed(weight)) || !add_bias(sums, weight, has_both))
            return 0;
        count++;
    }
    return count;
}

struct outcome {
    bool differs[2];     /* in the first direction, and in the second */
    bool is_doubled;     /* B adds twice what A does, wherever they differ */
    bool is_in_new_gate; /* they differ only in how the two biases of that gate are shared out */
};

static struct outcome compare_sums(const struct workspace *work, const struct sums *sums)
{
    struct outcome outcome = {.is_doubled = true, .is_in_new_gate = true};
    for (size_t n = 0; n < 2 * GATE_COUNT * sums->units; n++) {
        bool is_second = n / sums->units >= GATE_COUNT;
        char gate = GATES[n / sums->units % GATE_COUNT];
        struct real a = *sum_at(sums, IN_A, is_second, gate, n % sums->units);
        struct real b = *sum_at(sums, IN_B, is_second, gate, n % sums->units);
        if (reals_agree(work, LEEWAY_BOTH, a, b))
            continue;
        outcome.differs[is_second] = true;
        outcome.is_doubled &= reals_agree(
            work, LEEWAY_BOTH, (struct real){.value = 2 * a.value, .bound = 2 * a.bound}, b);
        outcome.is_in_new_gate &= gate == 'n' || gate == 'N';
    }
    return outcome;
}

static const char *what_is_wrong(struct outcome outcome)
{
    if (outcome.is_doubled)
        return "B adds it twice; set one of the layer's two biases to zero";
    if (outcome.is_in_new_gate)
        return "a GRU's two biases act apart in its gate n; keep each as it is";
    return "B's layer adds other biases; move each with its kernel, by gate and direction";
}

/* B may keep one copy of equal biases for several layers, and only the first is known to have it.
 */
static bool may_lie_elsewhere(const struct layer_pair *pair)
{
    for (size_t i = 0; i < pair->member_counts[IN_A]; i++) {
        const struct weight *weight = pair->members[IN_A][i];
        for (size_t n = 0; is_bias(weight) && n < weight->partner_count; n++)
            if (weight->has_double &&
                (weight->partners[n]->hints.site.is_shared || weight->hints.site.is_shared))
                return true;
    }
    return false;
}

/* In B. */
static bool has_recurrent_bias(const struct layer_pair *pair)
{
    for (size_t i = 0; i < pair->member_counts[IN_B]; i++) {
        struct use use = pair->members[IN_B][i]->hints.use;
        if (use.kind == USE_RECURRENT_BIAS || has_axis(use.axes, AXIS_PAIR) ||
            has_axis(use.axes, AXIS_PAIRED_GATES))
            return true;
    }
    return false;
}

/* A bias that is equal to others by chance gets the layer's own as its counterparts. */
static void bring_home(const struct placing *placing, const struct layer_pair *pair,
                       struct weight *bias)
{
    AUTO(buffer_free) struct buffer homes = {0};
    bool is_away = !weight_varies(bias) && !is_under_own_name(bias);
    for (size_t i = 0; i < bias->partner_count; i++)
        is_away |= pair_of(placing, bias->partners[i]) != pair;
    for (size_t i = 0; is_away && i < pair->member_counts[IN_B]; i++) {
        struct weight *home = pair->members[IN_B][i];
        enum direction direction = home->hints.site.direction;
        if (is_bias(home) &&
            (!direction || !bias->hints.site.direction || direction == bias->hints.site.direction))
            buffer_add(&homes, &home, sizeof(struct weight *));
    }
    if (homes.size && workspace_buffer_ok(placing->work, &homes))
        settle(bias, bias->finding, BUFFER_ITEMS(&homes, struct weight *),
               BUFFER_COUNT(&homes, struct weight *));
}

void check_recurrent_biases(struct placing *placing, struct layer_pair *pair)
{
    AUTO(sums_free) struct sums sums = {0};
    struct use use = pair->principal->hints.use;
    if (!op_is_recurrent(use.op) || use.op != pair->principal->partners[0]->hints.use.op)
        return;
    bool has_both = has_two_directions(pair, IN_A);
    if (has_both != has_two_directions(pair, IN_B) || !add_side(&sums, pair, IN_A, has_both) ||
        !add_side(&sums, pair, IN_B, has_both))
        return;
    struct outcome outcome = compare_sums(placing->work, &sums);
    /* An ONNX GRU may reset its state before the kernel, and then adds both biases alike. */
    bool may_be_sound =
        may_lie_elsewhere(pair) ||
        (outcome.is_in_new_gate && use.evidence == EVIDENCE_GRAPH && !has_recurrent_bias(pair));
    pair->has_checked_biases = true;
    for (size_t i = 0; i < pair->member_counts[IN_A]; i++) {
        struct weight *bias = pair->members[IN_A][i];
        if (!is_bias(bias))
            continue;
        enum direction direction = bias->hints.site.direction;
        bool is_second = has_both && direction == DIRECTION_BACKWARD;
        if (!outcome.differs[is_second] && (direction || !outcome.differs[1]))
            bring_home(placing, pair, bias);
        else if (may_be_sound)
            leave_open(bias, "the files do not show that both add the same to each gate");
        else
            misplace(bias, what_is_wrong(outcome));
    }
}
