/* Follows constants and variables forward: their shapes, and where each of their axes goes. */
#include "model/uses/flow.h"
#include "tensor/quantization.h"

#define MOST_ONES_READ 64
#define MOST_CASTS 4

static struct held_value held_at(struct flow *flow, uint32_t number)
{
    const struct step *step = &flow->trace->steps[number];
    const struct tensor *tensor = step->vertex->tensor;
    if (!tensor)
        return flow->trace->links->dialect->content(&flow->nodes, step->vertex, step->name,
                                                    flow->tensors);
    return (struct held_value){.tensor = tensor, .dtype = tensor->dtype, .shape = tensor->shape};
}

static bool may_be_learned(const struct flow *flow, struct held_value held, bool is_variable)
{
    const struct tensor *tensor = held.tensor;
    if (is_variable)
        return true;
    if (tensor && tensor->set == flow->tensors &&
        flow->labels[tensor_number(tensor)].role != ROLE_WEIGHT)
        return false;
    bool is_real =
        dtype_of(held.dtype)->kind == KIND_FLOAT || (tensor && tensor_is_quantized(tensor));
    uint64_t elements;
    return is_real && held.shape.rank > 0 && shape_elements(held.shape, &elements) && elements;
}

void follow_leaf(struct flow *flow, uint32_t number)
{
    struct flow_step *step = &flow->steps[number];
    struct held_value held = held_at(flow, number);
    step->tensor = held.tensor;
    step->shape = held.shape;
    if (may_be_learned(flow, held, flow->trace->steps[number].kind == STEP_VARIABLE))
        step->leaf = number;
}

bool is_weighty(const struct flow *flow, uint32_t number)
{
    const struct flow_step *step = &flow->steps[number];
    uint64_t elements;
    return !step->is_data && step->leaf &&
           !(shape_elements(flow->steps[step->leaf].shape, &elements) && elements == 1);
}

/* A tensor that is damaged tells nothing. */
static bool read_start(struct flow *flow, const struct tensor *tensor, size_t count, double *out)
{
    struct reader *reader = &flow->nodes.reader;
    if (reader->failed || tensor->fault || !dtype_is_real_number(tensor_dtype(tensor)))
        return false;
    if (!count || reals_read(tensor, 0, count, out, reader->error))
        return true;
    reader_require(reader, error_is_permanent(reader->error));
    return false;
}

bool holds_ones(struct flow *flow, uint32_t number)
{
    uint32_t leaf = flow->steps[number].leaf;
    const struct tensor *tensor = flow->steps[leaf].tensor;
    double values[MOST_ONES_READ];
    if (!tensor || flow->trace->steps[leaf].kind != STEP_CONSTANT)
        return false;
    size_t count = MIN(tensor->elements, COUNT_OF(values));
    if (!read_start(flow, tensor, count, values))
        return false;
    for (size_t i = 0; i < count; i++)
        if (values[i] != 1)
            return false;
    return true;
}

bool read_single_number(struct flow *flow, uint32_t number, double *value)
{
    for (int hops = 0; hops < MOST_CASTS && flow->steps[number].action == ACTION_KEEP; hops++)
        number = flow_input(flow, number, flow->steps[number].data);
    if (flow->trace->steps[number].kind != STEP_CONSTANT)
        return false;
    struct held_value held = held_at(flow, number);
    if (held.tensor)
        return held.tensor->elements == 1 && read_start(flow, held.tensor, 1, value);
    *value = held.single_float;
    return held.single_float != 0;
}

static struct integers integers_in(struct flow *flow, const struct tensor *tensor)
{
    struct integers integers = {0};
    double values[MOST_INTEGERS];
    if (tensor->elements > MOST_INTEGERS || tensor_dtype(tensor)->kind != KIND_SIGNED ||
        !read_start(flow, tensor, tensor->elements, values))
        return integers;
    integers.is_known = true;
    for (size_t i = 0; i < tensor->elements; i++)
        integers_add(&integers, (int64_t)MAX(MIN(values[i], INT32_MAX), INT32_MIN));
    return integers;
}

struct integers numbers_of(struct flow *flow, uint32_t number, const struct operation *operation)
{
    uint32_t from = flow_input(flow, number, MAX(operation->data, operation->second) + 1U);
    const struct step *step = &flow->trace->steps[from];
    if (operation->numbers.count || !from)
        return operation->numbers;
    if (step->kind != STEP_CONSTANT)
        return (struct integers){0};
    return step->vertex->tensor ? integers_in(flow, step->vertex->tensor)
                                : held_at(flow, from).integers;
}

/* A shape, and where in it each axis of the input has gone. */
struct arrangement {
    int64_t dims[MOST_NAMED_AXES];
    int8_t new_axes[MOST_NAMED_AXES];
    int rank;
};

/* `source` is the axis of the input that it comes from, or NO_AXIS. */
static bool add_axis(struct arrangement *result, int64_t size, int source)
{
    if (result->rank == MOST_NAMED_AXES)
        return false;
    if (source != NO_AXIS)
        result->new_axes[source] = (int8_t)result->rank;
    result->dims[result->rank++] = size;
    return true;
}

/* Axes may be counted from the end. */
static bool names_axis(struct integers axes, int axis, int rank)
{
    for (size_t i = 0; i < axes.count; i++)
        if (axes.items[i] == axis || axes.items[i] == axis - rank)
            return true;
    return false;
}

static bool keep_axes(struct arrangement *result, struct shape input, bool keeps_sizes)
{
    for (int i = 0; i < input.rank; i++)
        add_axis(result, keeps_sizes ? input.dims[i] : -1, i);
    return true;
}

static bool transpose(struct arrangement *result, struct shape input, struct integers order)
{
    if (order.count != input.rank)
        return false;
    for (int i = 0; i < input.rank; i++) {
        if (order.items[i] < 0 || order.items[i] >= input.rank)
            return false;
        add_axis(result, input.dims[order.items[i]], (int)order.items[i]);
    }
    return true;
}

static struct integers reversed_axes(int rank)
{
    struct integers order = {0};
    while (rank-- > 0)
        integers_add(&order, rank);
    return order;
}

static bool expand(struct arrangement *result, struct shape input, struct integers axes)
{
    int rank = input.rank + axes.count;
    int next = 0;
    for (int i = 0; i < rank; i++) {
        bool is_new = names_axis(axes, i, rank);
        if (!is_new && next == input.rank)
            return false;
        if (!add_axis(result, is_new ? 1 : input.dims[next], is_new ? NO_AXIS : next))
            return false;
        next += !is_new;
    }
    return true;
}

static bool squeeze(struct arrangement *result, struct shape input, struct integers axes)
{
    for (int i = 0; i < input.rank; i++)
        if (axes.count ? !names_axis(axes, i, input.rank) : input.dims[i] != 1)
            add_axis(result, input.dims[i], i);
    return true;
}

/* Takes the axes of the input from `*next` on that make up one of that size, and puts them into the
 * result's last. False if they do not add up to it. */
static bool merge_axes(struct arrangement *result, struct shape input, int *next, int64_t size)
{
    int64_t merged = 1;
    if (size == 1 && *next < input.rank && input.dims[*next] == 1)
        result->new_axes[(*next)++] = (int8_t)(result->rank - 1);
    for (; merged < size && *next < input.rank; ++*next) {
        merged *= input.dims[*next];
        if (input.dims[*next] != 1)
            result->new_axes[*next] = (int8_t)(result->rank - 1);
    }
    return merged == size;
}

/* Axes keep their meanings if they stay or are merged, and lose them if any is split. */
static bool reshape(struct arrangement *result, struct shape input, struct integers sizes)
{
    uint64_t left;
    if (!shape_elements(input, &left) || !left)
        return false;
    for (size_t i = 0; i < sizes.count; i++) {
        if (sizes.items[i] == 0)
            return false;
        left /= sizes.items[i] > 0 ? (uint64_t)sizes.items[i] : 1;
    }
    bool keeps_axes = true;
    int next = 0;
    for (size_t i = 0; i < sizes.count; i++) {
        int64_t size = sizes.items[i] < 0 ? (int64_t)left : sizes.items[i];
        if (!add_axis(result, size, NO_AXIS))
            return false;
        keeps_axes &= merge_axes(result, input, &next, size);
    }
    if (!keeps_axes)
        memset(result->new_axes, NO_AXIS, sizeof result->new_axes);
    return true;
}

/* False if the shape of the result is not known. */
static bool arrange(struct flow *flow, uint32_t number, const struct operation *operation,
                    struct shape input, struct arrangement *result)
{
    enum action action = operation->action;
    if (action == ACTION_SLICE || action == ACTION_JOIN)
        return keep_axes(result, input, false);
    if (!action_rearranges(action))
        return keep_axes(result, input, true);
    struct integers numbers = numbers_of(flow, number, operation);
    bool has_none = !numbers.count && flow->trace->steps[number].input_count == 1;
    if (action == ACTION_SQUEEZE)
        return (numbers.is_known || has_none) && squeeze(result, input, numbers);
    if (action == ACTION_TRANSPOSE && has_none)
        return transpose(result, input, reversed_axes(input.rank));
    if (!numbers.is_known)
        return false;
    if (action == ACTION_TRANSPOSE)
        return transpose(result, input, numbers);
    return action == ACTION_EXPAND ? expand(result, input, numbers)
                                   : reshape(result, input, numbers);
}

/* The input that a result takes its axes from: the only one with many numbers, or the first of
 * those that are joined. */
static uint32_t shaping_input(const struct flow *flow, uint32_t number)
{
    const struct flow_step *step = &flow->steps[number];
    uint32_t found = 0;
    if (action_has_settings(step->action))
        return flow_input(flow, number, step->data);
    for (size_t i = 0; i < flow->trace->steps[number].input_count; i++) {
        uint32_t input = flow_input(flow, number, i);
        if (!is_weighty(flow, input))
            continue;
        if (found && step->action != ACTION_JOIN)
            return shape_equal(flow->steps[found].shape, flow->steps[input].shape) ? found : 0;
        found = found ? found : input;
    }
    return found;
}

static bool keeps_rank(enum action action)
{
    switch (action) {
    case ACTION_OTHER:
    case ACTION_PRODUCT:
    case ACTION_PICK:
    case ACTION_MOVE:
    case ACTION_POOL:
    case ACTION_MEAN:
    case ACTION_SUM:
    case ACTION_ARITHMETIC:
        return false;
    default:
        return true;
    }
}

static void find_shape(struct flow *flow, uint32_t number, const struct operation *operation)
{
    struct flow_step *step = &flow->steps[number];
    struct shape input = flow->steps[shaping_input(flow, number)].shape;
    struct arrangement result = {0};
    memset(result.new_axes, NO_AXIS, sizeof result.new_axes);
    if (!keeps_rank(step->action) || input.rank == RANK_UNKNOWN || input.rank > MOST_NAMED_AXES ||
        !arrange(flow, number, operation, input, &result) || flow->nodes.reader.failed)
        return;
    memcpy(step->new_axes, result.new_axes, sizeof step->new_axes);
    reader_require(&flow->nodes.reader,
                   shape_keep(&step->shape, result.dims, (size_t)result.rank, "",
                              &flow->nodes.arena, flow->nodes.reader.error));
}

void follow_fixed(struct flow *flow, uint32_t number, const struct operation *operation)
{
    struct flow_step *step = &flow->steps[number];
    if (step->action == ACTION_MEASURE)
        return;
    for (size_t i = 0; i < flow->trace->steps[number].input_count; i++) {
        uint32_t input = flow_input(flow, number, i);
        if (action_has_settings(step->action) && i != step->data)
            continue;
        if (!step->leaf || (is_weighty(flow, input) && !is_weighty(flow, number)))
            step->leaf = flow->steps[input].leaf;
        step->has_root |= flow->steps[input].has_root;
    }
    step->has_root |= step->action == ACTION_ROOT && is_weighty(flow, number);
    if (step->leaf)
        find_shape(flow, number, operation);
}
