/* The order of a kernel's rows after a Flatten depends on where the channels lie before it. So does
 * that of a vector with a number for each feature, such as a normalization's. */
#include "analysis/match/placement/flaws.h"
#include "base/sizes.h"
#include "model/joined_channels.h"

#define FEWEST_FEATURES 4

/* By shapes alone: no layer gives so many numbers, and convolutions give a part of them. */
static bool may_take_flattened(const struct model_side *side, const struct weight *kernel,
                               uint64_t rows)
{
    bool has_source = false;
    struct joined_channels joined = {0};
    for (size_t i = 0; i < side->count && workspace_spend(side->work, cost_of_skipping(i)); i++) {
        const struct weight *weight = &side->weights[i];
        struct position extent = extent_of_kernel(weight);
        if (weight != kernel && extent.out == rows)
            return false;
        if (!extent.out || !may_convolve(weight))
            continue;
        has_source |= extent.out > 1 && rows % extent.out == 0;
        join_convolution(&joined, extent.in, extent.out);
    }
    return has_source || next_joined_count(joined, rows, 0);
}

enum taker {
    TAKER_NONE,
    TAKER_DENSE,
    TAKER_RECURRENT,
    TAKER_VECTOR,
};

/* A weight and its counterpart, if they have a row or a number for each feature that they take. */
struct intake {
    enum taker taker;
    uint64_t features;
    bool is_reordered;   /* as after a Flatten */
    bool is_left_behind; /* it is not, unlike a kernel that takes as many features */
    const struct weight *weights[2];
    const struct wired_layer *layers[2];
    enum channel_order usual_orders[2]; /* in their frameworks */
};

void survey_channel_orders(struct placing *placing)
{
    for (int in = IN_A; in <= IN_B; in++) {
        const struct model_side *side = placing->sides[in];
        for (size_t i = 0; i < side->count && !placing->usual_orders[in]; i++)
            if (side->weights[i].rank > 1)
                placing->usual_orders[in] = channel_order_of(side->weights[i].hints.use.framework);
    }
}

void survey_reordered_kernels(struct placing *placing)
{
    const struct model_side *a = placing->sides[IN_A];
    struct buffer rows = {0};
    for (const struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        if (!weight->piece_count || !weight->pieces->is_flatten)
            continue;
        uint64_t count =
            MAX(extent_of_kernel(weight).in, extent_of_kernel(weight->pieces->host).in);
        BUFFER_PUSH(&rows, count);
    }
    sort_distinct(&rows);
    placing->reordered_rows.size = rows.size;
    placing->reordered_rows.data = workspace_adopt(placing->work, &rows);
}

/* A name such as "gamma" or "running_mean" shows no framework, so a vector goes by the kernels. */
static enum channel_order usual_order(const struct placing *placing, const struct weight *weight)
{
    if (weight->rank == 1)
        return placing->usual_orders[weight->is_in_b];
    return channel_order_of(weight->hints.use.framework);
}

static enum taker taker_of(const struct weight *a, const struct weight *b)
{
    if (a->rank == 1 && b->rank == 1 && !op_has_kernel(a->hints.use.op) &&
        !op_has_kernel(b->hints.use.op))
        return TAKER_VECTOR;
    if (a->hints.use.op == LAYER_DENSE || b->hints.use.op == LAYER_DENSE)
        return TAKER_DENSE;
    return takes_sequence(a->hints.use) ? TAKER_RECURRENT : TAKER_NONE;
}

static struct intake intake_of(const struct comparison *comparison)
{
    const struct weight *a = comparison->weight;
    const struct weight *b = comparison->piece->host;
    struct intake intake = {
        .taker = taker_of(a, b),
        .is_reordered = comparison->piece->is_flatten,
        .weights = {a, b},
        .layers = {layer_of(comparison->placing, a), layer_of(comparison->placing, b)},
        .usual_orders = {usual_order(comparison->placing, a), usual_order(comparison->placing, b)}};
    bool is_vector = intake.taker == TAKER_VECTOR;
    uint64_t own = is_vector ? a->elements : extent_of(&comparison->readings[IN_A]).in;
    uint64_t other = is_vector ? b->elements : extent_of(&comparison->readings[IN_B]).in;
    intake.features = own;
    intake.is_left_behind =
        !intake.is_reordered && has_size(&comparison->placing->reordered_rows, own);
    if (own < FEWEST_FEATURES || own != other)
        intake.taker = TAKER_NONE;
    return intake;
}

static bool orders_conflict(enum channel_order a, enum channel_order b)
{
    return a && b && a != b;
}

/* The checks below return whether a Flatten may account for the order of the piece. */
static bool check_by_shapes(const struct comparison *comparison, const struct intake *intake)
{
    struct weight *weight = comparison->weight;
    /* Most vectors that fit by their shape follow a concatenation. */
    if (intake->taker == TAKER_VECTOR && !intake->is_reordered && !intake->is_left_behind)
        return false;
    if (!orders_conflict(intake->usual_orders[IN_A], intake->usual_orders[IN_B]) ||
        !may_take_flattened(comparison->placing->sides[IN_A], weight, intake->features))
        return false;
    leave_open(weight,
               intake->is_reordered
                   ? "its rows are reordered for a Flatten that neither file shows"
                   : "if it follows a Flatten, its rows have to be reordered, and they are not");
    return true;
}

/* A model of which only names tell is taken to flatten as its framework does. Before a recurrent
 * layer, PyTorch's code moves the channels itself, so only rows that were reordered show that. */
static bool is_order_presumed(const struct intake *intake, int side)
{
    if (intake->taker == TAKER_RECURRENT)
        return intake->is_reordered;
    return intake->taker == TAKER_DENSE || is_by_name(intake->weights[side]);
}

static struct feature_maps maps_of(const struct intake *intake, int side)
{
    if (intake->layers[side]->node)
        return intake->layers[side]->input;
    struct feature_maps maps = intake->layers[!side]->input;
    bool is_known = is_order_presumed(intake, side) && !maps.were_moved;
    maps.order = is_known ? intake->usual_orders[side] : CHANNELS_UNKNOWN;
    return maps;
}

static bool may_be_in_other_order(const struct intake *intake, struct feature_maps own,
                                  struct feature_maps other)
{
    if (intake->taker == TAKER_VECTOR)
        return intake->is_left_behind; /* otherwise the kernel that follows stands for both */
    /* A graph loses the order at every concatenation, and a config does not. */
    bool is_one_lost = own.order != other.order && !own.has_more && !other.has_more;
    if (intake->layers[IN_A]->node && intake->layers[IN_B]->node)
        return is_one_lost || own.arrangement != other.arrangement;
    enum channel_order usual = intake->usual_orders[intake->layers[IN_A]->node ? IN_B : IN_A];
    bool is_turned = own.order != other.order || (usual && own.arrangement != usual);
    return orders_conflict(own.first_order, usual) || (intake->taker == TAKER_DENSE && is_turned);
}

static void read_as_flattened(struct reading *reading, struct feature_maps maps, enum taker taker)
{
    reading->flattened = maps;
    if (taker == TAKER_VECTOR)
        memset(reading->axes.of, AXIS_IN, reading->axes.count);
}

static bool may_be_same_maps(struct feature_maps own, struct feature_maps other)
{
    if (own.has_more || other.has_more)
        return own.channels && other.channels;
    return own.channels > 1 && own.channels == other.channels;
}

static bool check_by_maps(struct comparison *comparison, const struct intake *intake)
{
    struct feature_maps own = maps_of(intake, IN_A);
    struct feature_maps other = maps_of(intake, IN_B);
    uint64_t channels = MAX(own.channels, other.channels);
    if (!may_be_same_maps(own, other) || intake->features <= channels)
        return false;
    if (intake->taker == TAKER_VECTOR && !(own.may_be_reshaped && other.may_be_reshaped))
        return false;
    if (own.order && other.order && intake->features % own.channels == 0) {
        read_as_flattened(&comparison->readings[IN_A], own, intake->taker);
        read_as_flattened(&comparison->readings[IN_B], other, intake->taker);
    } else if (intake->is_reordered || may_be_in_other_order(intake, own, other)) {
        leave_open(comparison->weight, "the order of its rows depends on a transposition or a "
                                       "concatenation that smfs does not follow");
    }
    return true;
}

/* A config shows every Flatten, but a loop in a graph may hide one. */
static bool has_config(const struct placing *placing)
{
    return placing->sides[IN_A]->hints.wiring->is_from_config ||
           placing->sides[IN_B]->hints.wiring->is_from_config;
}

static bool check_intake(struct comparison *comparison, const struct intake *intake)
{
    if (!intake->layers[IN_A]->node && !intake->layers[IN_B]->node)
        return check_by_shapes(comparison, intake);
    if (check_by_maps(comparison, intake))
        return true;
    bool may_be_hidden = intake->taker == TAKER_RECURRENT && !has_config(comparison->placing);
    return may_be_hidden && check_by_shapes(comparison, intake);
}

void note_flatten(struct comparison *comparison)
{
    struct intake intake = intake_of(comparison);
    bool is_explained = intake.taker && check_intake(comparison, &intake);
    bool is_whole_matrix = comparison->weight->rank > 1 && comparison->weight->piece_count == 1;
    if (intake.is_reordered && !is_explained && !is_whole_matrix)
        misplace(comparison->weight,
                 "it follows no Flatten that would explain its order; leave it as it was");
}
