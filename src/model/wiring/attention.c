/* Tells which layers of a graph make the queries, keys and values of an attention, and which takes
 * its result. A softmax runs over the keys, however the products around it are laid out. */
#include "model/wiring/draft.h"

#include <math.h>

#define MOST_FOLLOWED 48 /* steps between a layer and a product, or a product and its softmax */

enum content {
    CONTENT_OTHER,
    CONTENT_WEIGHTINGS,
    CONTENT_RESULT,
};

/* What has been seen to come from one layer, by projection. */
struct marks {
    bool is_seen[PROJECTION_OUTPUT + 1];
    double starts[PROJECTION_OUTPUT + 1]; /* of the slice of its result that it is; or NaN */
    uint32_t run;                         /* as in a slicing */
};

struct finder {
    struct flow *flow;
    struct marks *marks; /* by layer */
    uint8_t *contents;   /* by step */
};

static bool is_product_of_data(const struct flow *flow, uint32_t number)
{
    const struct flow_step *step = &flow->steps[number];
    return step->action == ACTION_PRODUCT && step->is_data && !step->layer;
}

static bool has_kernel(const struct flow *flow, uint32_t number)
{
    return flow_layer_at(flow, flow->steps[number].layer)->kernel;
}

/* A cache of earlier keys comes before the new ones. */
static size_t main_input(const struct flow *flow, uint32_t number)
{
    const struct flow_step *step = &flow->steps[number];
    if (action_has_settings(step->action))
        return step->data;
    if (step->action == ACTION_JOIN)
        return flow->trace->steps[number].input_count - 1U;
    return takes_data(flow, number, 0) ? 0 : 1;
}

static void mark_layer(struct finder *finder, uint32_t layer, enum projection projection,
                       double start)
{
    finder->marks[layer].is_seen[projection] = true;
    finder->marks[layer].starts[projection] = start;
}

/* A split has its parts as outputs, and a slice or a pick is told where to start. */
static double start_of(struct flow *flow, struct value slice)
{
    double start;
    if (flow_operation(flow, slice.step).part_count > 1)
        return slice.index;
    return read_single_number(flow, flow_input(flow, slice.step, 1), &start) && start >= 0 ? start
                                                                                           : NAN;
}

/* Of a reshape that gives the three projections an axis, before the heads or after them; or 0. */
static uint32_t run_of(struct flow *flow, uint32_t reshape)
{
    struct operation operation = flow_operation(flow, reshape);
    struct integers sizes = numbers_of(flow, reshape, &operation);
    if (sizes.count < 4)
        return 0;
    const int64_t *last = &sizes.items[sizes.count - 3];
    if (last[1] < 1 || last[2] < 1)
        return 0;
    return last[1] == 3   ? (uint32_t)last[2]
           : last[0] == 3 ? (uint32_t)last[1] * (uint32_t)last[2]
                          : 0;
}

/* Follows an input of a step back to its layer. */
static void mark_source(struct finder *finder, uint32_t number, size_t input,
                        enum projection projection)
{
    struct flow *flow = finder->flow;
    double start = NAN;
    uint32_t run = 0;
    for (int followed = 0; followed < MOST_FOLLOWED && flow_input(flow, number, input);
         followed++) {
        struct value value = flow->trace->steps[number].inputs[input];
        enum action action = flow->steps[value.step].action;
        number = value.step;
        if (action == ACTION_SLICE || action == ACTION_PICK)
            start = start_of(flow, value);
        else if (action == ACTION_RESHAPE && !isnan(start) && !run)
            run = run_of(flow, number);
        else if (has_kernel(flow, number) &&
                 flow_layer_at(flow, flow->steps[number].layer)->step == number)
            break;
        if (is_product_of_data(flow, number) || action_activates(action))
            return;
        input = main_input(flow, number);
    }
    if (!has_kernel(flow, number))
        return;
    mark_layer(finder, flow->steps[number].layer, projection, start);
    finder->marks[flow->steps[number].layer].run = run;
}

/* Goes back from the scores, through masks and scales, to the product that gave them. `is_crossed`
 * says whether their last two axes have changed places since. It recurses while `*left` lasts. */
static bool mark_factors(struct finder *finder, uint32_t number, bool is_crossed, int *left)
{
    struct flow *flow = finder->flow;
    const struct flow_step *step = &flow->steps[number];
    if (--*left < 0 || !step->is_data || flow->trace->steps[number].kind != STEP_OP ||
        has_kernel(flow, number))
        return false;
    struct operation operation = flow_operation(flow, number);
    if (is_product_of_data(flow, number)) {
        bool has_keys_first = is_crossed != operation.left_gives_columns;
        mark_source(finder, number, operation.data,
                    has_keys_first ? PROJECTION_KEY : PROJECTION_QUERY);
        mark_source(finder, number, operation.second,
                    has_keys_first ? PROJECTION_QUERY : PROJECTION_KEY);
        return true;
    }
    if (step->action == ACTION_TRANSPOSE) {
        struct integers order = numbers_of(flow, number, &operation);
        int64_t from_end = order.count ? order.count - order.items[order.count - 1] : 0;
        if (from_end != 1 && from_end != 2)
            return false;
        is_crossed ^= from_end == 2;
    }
    for (size_t i = 0; *left > 0 && i < flow->trace->steps[number].input_count; i++)
        if (mark_factors(finder, flow_input(flow, number, i), is_crossed, left))
            return true;
    return false;
}

static bool runs_over_last_axis(struct flow *flow, uint32_t softmax)
{
    struct integers axis = flow_operation(flow, softmax).numbers;
    return !axis.count || axis.items[0] == -1 || axis.items[0] >= 3;
}

static enum content content_before(const struct finder *finder, uint32_t number)
{
    for (size_t i = 0; i < finder->flow->trace->steps[number].input_count; i++)
        if (finder->contents[flow_input(finder->flow, number, i)])
            return finder->contents[flow_input(finder->flow, number, i)];
    return CONTENT_OTHER;
}

/* Returns what the step gives. */
static enum content follow(struct finder *finder, uint32_t number)
{
    struct flow *flow = finder->flow;
    enum action action = flow->steps[number].action;
    enum content content = content_before(finder, number);
    if (flow_operation(flow, number).attends) {
        for (enum projection one = PROJECTION_QUERY; one <= PROJECTION_VALUE; one++)
            mark_source(finder, number, one - PROJECTION_QUERY, one);
        return CONTENT_OTHER;
    }
    if (action == ACTION_SOFTMAX && runs_over_last_axis(flow, number)) {
        int left = MOST_FOLLOWED;
        bool is_attention = mark_factors(finder, flow_input(flow, number, 0), false, &left);
        return is_attention ? CONTENT_WEIGHTINGS : CONTENT_OTHER;
    }
    if (content == CONTENT_WEIGHTINGS && is_product_of_data(flow, number)) {
        struct operation product = flow_operation(flow, number);
        bool are_first = finder->contents[flow_input(flow, number, product.data)];
        mark_source(finder, number, are_first ? product.second : product.data, PROJECTION_VALUE);
        return CONTENT_RESULT;
    }
    if (content == CONTENT_RESULT && has_kernel(flow, number))
        mark_layer(finder, flow->steps[number].layer, PROJECTION_OUTPUT, NAN);
    bool goes_on =
        action_hands_on(action) || (content == CONTENT_WEIGHTINGS && action == ACTION_ARITHMETIC);
    return goes_on ? content : CONTENT_OTHER;
}

static struct attention_part part_of(const struct marks *marks)
{
    struct attention_part part = {.fuses_in_order = true, .slicing.run = marks->run};
    double latest = -1;
    size_t count = 0;
    for (enum projection one = PROJECTION_QUERY; one <= PROJECTION_OUTPUT; one++) {
        if (!marks->is_seen[one])
            continue;
        part.projection = count++ ? PROJECTION_NONE : one;
        part.fuses_in_order &= marks->starts[one] > latest;
        part.slicing.is_out_of_order |= marks->starts[one] < latest;
        latest = marks->starts[one];
    }
    part.fuses_in_order &= count > 1;
    return part;
}

bool find_projections(struct flow *flow, struct attention_part *parts)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error *error = flow->nodes.reader.error;
    size_t layer_count = BUFFER_COUNT(&flow->layers, struct flow_layer);
    struct finder finder = {.flow = flow,
                            .marks = ARENA_NEW(&scratch, struct marks, layer_count, error),
                            .contents = ARENA_NEW(&scratch, uint8_t, flow->trace->count, error)};
    if (!finder.marks || !finder.contents)
        return false;
    for (uint32_t i = 1; i < flow->trace->count; i++)
        if (flow->trace->steps[i].kind == STEP_OP && flow->steps[i].is_data)
            finder.contents[i] = (uint8_t)follow(&finder, i);
    for (size_t i = 1; i < layer_count; i++)
        parts[i] = part_of(&finder.marks[i]);
    return true;
}
