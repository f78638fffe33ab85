/* Layers that set, move or merge whole axes. */
#include "formats/keras/shapes/rules.h"

static struct dims batch_of(const struct dims *dims)
{
    return (struct dims){.rank = 1, .sizes = {dims->sizes[0]}};
}

static int64_t *last_size(struct dims *dims)
{
    return &dims->sizes[dims->rank - 1];
}

void shape_dense(struct layer_call *call)
{
    require(call, call->outputs->rank > 1);
    *last_size(call->outputs) = read_size(call, "units");
}

static bool strip_leading_dots(struct span *term)
{
    bool has_dots = span_starts_with(*term, "...");
    if (has_dots)
        *term = span_from(*term, strlen("..."));
    return has_dots;
}

/* The equation is "ab,bc->ac", perhaps with dots before or after the first and last terms. The
 * letters that the input lacks get their sizes from output_shape, which ends where the letters do.
 */
void shape_einsum(struct layer_call *call)
{
    const struct dims *input = call->inputs;
    json_t *given = setting(call->layer, "output_shape");
    struct span equation = span_of_json(setting(call->layer, "equation"));
    if (!require(call, equation.size <= (size_t)4 * MOST_AXES))
        return;
    struct span from = span_before(equation, ',');
    struct span to = span_after_last(equation, '>');
    bool dots_lead = strip_leading_dots(&from);
    bool dots_trail = span_strip_suffix(&from, "...");
    require(call, dots_lead == strip_leading_dots(&to));
    require(call, dots_trail == span_strip_suffix(&to, "..."));
    require(call, to.size && item_count(given) == to.size - !dots_lead);
    int elided = input->rank - (int)from.size;
    if (!require(call, dots_lead == dots_trail ? elided == 0 : elided >= 0))
        return;

    int first = dots_lead ? elided : 0;
    call->outputs->rank = first;
    for (size_t i = 0; i < to.size; i++) {
        const char *found = memchr(from.data, to.data[i], from.size);
        require(call, found || i || dots_lead);
        int64_t size = found ? input->sizes[first + (found - from.data)]
                             : read_number(call, item_at(given, i - !dots_lead), 1);
        add_axis(call, call->outputs, size);
    }
    for (int axis = first + (int)from.size; axis < input->rank; axis++)
        add_axis(call, call->outputs, input->sizes[axis]);
}

void shape_embedding(struct layer_call *call)
{
    add_axis(call, call->outputs, read_size(call, "output_dim"));
}

void shape_reversible_embedding(struct layer_call *call)
{
    require(call, call->argument_count <= 1);
    if (read_flag(call, json_object_get(call->keywords, "reverse")))
        *last_size(call->outputs) = read_size(call, "input_dim");
    else
        shape_embedding(call);
}

static int64_t sample_elements(struct layer_call *call, const struct dims *dims)
{
    int64_t product = 1;
    for (int axis = 1; axis < dims->rank; axis++)
        product = size_product(call, product, dims->sizes[axis]);
    return product;
}

void shape_flatten(struct layer_call *call)
{
    call->outputs->rank = 1;
    add_axis(call, call->outputs, sample_elements(call, call->inputs));
}

void shape_reshape(struct layer_call *call)
{
    json_t *target = keras_items(setting(call->layer, "target_shape"));
    struct dims *output = call->outputs;
    int free_axis = 0;
    output->rank = 1;
    require(call, json_is_array(target));
    for (size_t i = 0; i < json_array_size(target) && !call->is_uncertain; i++) {
        json_t *size = json_array_get(target, i);
        /* TensorFlow.js writes null for -1. */
        bool is_free = !free_axis && (json_integer_value(size) == -1 || json_is_null(size));
        if (is_free)
            free_axis = output->rank;
        add_axis(call, output, is_free ? 1 : read_number(call, size, 1));
    }
    int64_t elements = sample_elements(call, call->inputs);
    int64_t fixed = sample_elements(call, output);
    if (free_axis && require(call, elements == ANY_SIZE || elements % fixed == 0))
        output->sizes[free_axis] = elements == ANY_SIZE ? ANY_SIZE : elements / fixed;
    size_matched(call, elements, sample_elements(call, output));
}

void shape_permute(struct layer_call *call)
{
    const struct dims *input = call->inputs;
    json_t *order = setting(call->layer, "dims");
    bool is_taken[MOST_AXES] = {0};
    require(call, item_count(order) == (size_t)input->rank - 1);
    for (int axis = 1; axis < input->rank; axis++) {
        int from = read_axis(call, item_at(order, (size_t)axis - 1), input->rank);
        require(call, !is_taken[from]);
        is_taken[from] = true;
        call->outputs->sizes[axis] = input->sizes[from];
    }
}

void shape_repeat(struct layer_call *call)
{
    require(call, call->inputs->rank == 2);
    call->outputs->sizes[1] = read_size(call, "n");
    add_axis(call, call->outputs, call->inputs->sizes[1]);
}

/* An array of factors or offsets could broadcast the input, unless it has one for each channel. */
void shape_rescaling(struct layer_call *call)
{
    for (const char *const *name = WORDS("scale", "offset"); *name; name++) {
        json_t *value = setting(call->layer, *name);
        int64_t count = (int64_t)item_count(value);
        require(call, json_is_number(item_at(value, 0)));
        require(call, count == 1 || count == *last_size(call->outputs));
    }
}

/* Keras gives the input of lower rank its new axes right after the batch. */
static int64_t size_at_rank(const struct dims *dims, int axis, int rank)
{
    int own = axis - (rank - dims->rank);
    if (!axis)
        return dims->sizes[0];
    return own > 0 ? dims->sizes[own] : 1;
}

void shape_elementwise(struct layer_call *call)
{
    for (size_t i = 1; i < call->input_count; i++) {
        const struct dims *input = &call->inputs[i];
        struct dims merged = {.rank = MAX(call->outputs->rank, input->rank)};
        for (int axis = 0; axis < merged.rank; axis++)
            merged.sizes[axis] =
                size_broadcast(call, size_at_rank(call->outputs, axis, merged.rank),
                               size_at_rank(input, axis, merged.rank));
        call->outputs[0] = merged;
    }
}

void shape_concatenate(struct layer_call *call)
{
    struct dims *output = call->outputs;
    int joined = read_axis(call, setting(call->layer, "axis"), output->rank);
    for (size_t i = 1; i < call->input_count; i++) {
        const struct dims *input = &call->inputs[i];
        if (!require(call, input->rank == output->rank))
            return;
        for (int axis = 0; axis < output->rank; axis++) {
            int64_t *size = &output->sizes[axis];
            *size = axis == joined ? size_sum(call, *size, input->sizes[axis])
                                   : size_matched(call, *size, input->sizes[axis]);
        }
    }
}

void shape_dot(struct layer_call *call)
{
    json_t *axes = setting(call->layer, "axes");
    if (!require(call, call->input_count == 2))
        return;
    struct dims output = batch_of(call->inputs);
    output.sizes[0] = size_broadcast(call, output.sizes[0], call->inputs[1].sizes[0]);
    for (size_t i = 0; i < 2; i++) {
        const struct dims *input = &call->inputs[i];
        int summed = read_axis(call, item_at(axes, i), input->rank);
        for (int axis = 1; axis < input->rank; axis++)
            if (axis != summed)
                add_axis(call, &output, input->sizes[axis]);
    }
    if (output.rank == 1)
        add_axis(call, &output, 1);
    call->outputs[0] = output;
}

/* Keras 1 has one class for all ways to merge. */
void shape_merge(struct layer_call *call)
{
    struct span mode = span_of_json(setting(call->layer, "mode"));
    if (span_is(mode, "concat"))
        shape_concatenate(call);
    else if (span_is(mode, "dot"))
        shape_dot(call);
    else if (require(call, span_among(mode, WORDS("sum", "mul", "ave", "max"))))
        shape_elementwise(call);
}

static bool has_output_mode(const struct layer_call *call, const char *const *modes)
{
    return span_among(span_of_json(setting(call->layer, "output_mode")), modes);
}

void shape_category_encoding(struct layer_call *call)
{
    struct dims *output = call->outputs;
    require(call, output->rank == 2);
    if (has_output_mode(call, WORDS("one_hot")))
        require(call, *last_size(output) != ANY_SIZE);
    else
        require(call, has_output_mode(call, WORDS("multi_hot", "count")));
    if (!has_output_mode(call, WORDS("one_hot")) || *last_size(output) == 1)
        output->rank--;
    add_axis(call, output, read_size(call, "num_tokens"));
}

/* In other modes the size depends on a vocabulary or on bins, which a config may lack. */
void shape_indexes(struct layer_call *call)
{
    require(call, has_output_mode(call, WORDS("int")));
}

void shape_text(struct layer_call *call)
{
    shape_indexes(call);
    require(call, setting(call->layer, "split"));
    require(call, sample_elements(call, call->inputs) == 1 && call->inputs->rank <= 2);
    int64_t length = ANY_SIZE;
    if (setting(call->layer, "output_sequence_length"))
        length = read_size(call, "output_sequence_length");
    call->outputs[0] = batch_of(call->inputs);
    add_axis(call, call->outputs, length);
}
