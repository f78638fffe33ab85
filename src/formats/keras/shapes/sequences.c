/* Recurrent layers and attention. */
#include "formats/keras/shapes/rules.h"

static size_t time_axis(struct layer_call *call)
{
    return read_flag(call, setting(call->layer, "time_major")) ? 0 : 1;
}

/* Turns the shape of one step's output, which is the call's first, into that of the layer's. */
static void repeat_step(struct layer_call *call)
{
    if (!read_flag(call, setting(call->layer, "return_sequences")))
        return;
    struct dims *output = call->outputs;
    size_t time = time_axis(call);
    add_axis(call, output, 1);
    for (size_t axis = (size_t)output->rank - 1; axis > time; axis--)
        output->sizes[axis] = output->sizes[axis - 1];
    output->sizes[time] = call->inputs->sizes[time];
}

static void add_states(struct layer_call *call, struct dims state, size_t count)
{
    if (read_flag(call, setting(call->layer, "return_state")))
        for (size_t i = 0; i < count; i++)
            add_output(call, state);
}

static size_t state_count(const struct keras_layer *cell)
{
    return span_contains(cell->class_name, "LSTM") ? 2 : 1;
}

static bool is_built_in_among(const struct keras_layer *layer, const char *const *classes)
{
    return layer->is_built_in && span_among(layer->class_name, classes);
}

void shape_recurrent(struct layer_call *call)
{
    const struct keras_layer *cells = call->layer;
    size_t cell_count = 1;
    bool has_cells = span_is(call->layer->class_name, "RNN");
    if (has_cells)
        cells = call->layer->wrapped;
    if (cells && is_built_in_among(cells, WORDS("StackedRNNCells"))) {
        cell_count = cells->child_count;
        cells = cells->children;
    }
    if (!cells || !cell_count || cell_count > MOST_CALL_OUTPUTS || call->inputs->rank != 3) {
        call->is_uncertain = true;
        return;
    }

    int64_t units = read_number(call, setting(&cells[cell_count - 1], "units"), 1);
    struct dims step = {.rank = 2, .sizes = {call->inputs->sizes[1 - time_axis(call)], units}};
    struct dims state = step;
    size_t states = 0;
    for (const struct keras_layer *cell = cells; cell < cells + cell_count; cell++) {
        bool is_cell = is_built_in_among(cell, WORDS("SimpleRNNCell", "GRUCell", "LSTMCell"));
        if (!require(call, is_cell == has_cells))
            return;
        /* The releases of Keras list the states of stacked cells in different orders. */
        if (read_number(call, setting(cell, "units"), 1) != units)
            state.sizes[1] = ANY_SIZE;
        states += state_count(cell);
    }
    call->outputs[0] = step;
    add_states(call, state, states);
    repeat_step(call);
}

void shape_conv_lstm(struct layer_call *call)
{
    struct dims *step = call->outputs;
    if (!require(call, step->rank > 2 && time_axis(call) == 1))
        return;
    step->rank--;
    for (int axis = 1; axis < step->rank; axis++)
        step->sizes[axis] = step->sizes[axis + 1];
    shape_conv(call);
    add_states(call, *step, state_count(call->layer));
    repeat_step(call);
}

/* Wrappers within wrappers are refused, since each level would double the work of a call. */
static struct layer_call run_direction(const struct layer_call *call,
                                       const struct keras_layer *layer)
{
    struct layer_call direction = {.layer = layer, .inputs = call->inputs, .input_count = 1};
    if (layer && !span_among(layer->class_name, WORDS("Bidirectional", "SpectralNormalization")))
        apply_rule(&direction);
    return direction;
}

void shape_bidirectional(struct layer_call *call)
{
    const struct keras_layer *layer = call->layer;
    struct layer_call forward = run_direction(call, layer->wrapped);
    struct layer_call backward = layer->backward ? run_direction(call, layer->backward) : forward;
    if (!require(call, forward.output_count && backward.output_count &&
                           forward.outputs->rank == backward.outputs->rank))
        return;
    json_t *mode = json_object_get(layer->settings, "merge_mode");
    int last = forward.outputs->rank - 1;
    int64_t *size = &call->outputs->sizes[last];
    call->outputs[0] = forward.outputs[0];
    if (json_is_null(mode))
        add_output(call, backward.outputs[0]);
    else if (span_is(span_of_json(mode), "concat"))
        *size = size_sum(call, *size, backward.outputs->sizes[last]);
    else if (require(call, span_among(span_of_json(mode), WORDS("sum", "mul", "ave"))))
        require(call, dims_equal(forward.outputs, backward.outputs));
    for (size_t i = 1; i < forward.output_count; i++)
        add_output(call, forward.outputs[i]);
    for (size_t i = 1; i < backward.output_count; i++)
        add_output(call, backward.outputs[i]);
}

/* The releases of Keras take this flag at different positions, after the tensors. */
static bool returns_scores(struct layer_call *call, size_t tensor_arguments)
{
    require(call, call->argument_count <= tensor_arguments);
    return read_flag(call, json_object_get(call->keywords, "return_attention_scores"));
}

/* Its inputs are the query, the value and perhaps the key. */
void shape_attention(struct layer_call *call)
{
    struct dims *output = call->outputs;
    int last = output->rank - 1;
    if (!require(call, call->input_count > 1 && last > 0))
        return;
    for (size_t i = 1; i < call->input_count; i++) {
        require(call, call->inputs[i].rank == output->rank);
        for (int axis = 0; axis < last - 1; axis++)
            output->sizes[axis] =
                size_broadcast(call, output->sizes[axis], call->inputs[i].sizes[axis]);
    }
    const struct dims *value = &call->inputs[1];
    const struct dims *key = &call->inputs[call->input_count - 1];
    struct dims scores = *output;
    scores.sizes[last] = size_matched(call, value->sizes[last - 1], key->sizes[last - 1]);
    output->sizes[last] = value->sizes[last];
    if (returns_scores(call, 1))
        add_output(call, scores);
}

/* By default, all between the batch and the features. */
static void find_attended_axes(struct layer_call *call, bool is_attended[MOST_AXES])
{
    int rank = call->inputs->rank;
    json_t *axes = setting(call->layer, "attention_axes");
    for (int axis = 1; axis < rank - 1; axis++)
        is_attended[axis] = !axes;
    int64_t previous = 0;
    for (size_t i = 0; axes && i < item_count(axes); i++) {
        int64_t axis = read_number(call, item_at(axes, i), previous + 1);
        if (!require(call, axis < rank - 1))
            return;
        is_attended[axis] = true;
        previous = axis;
    }
}

void shape_multi_head(struct layer_call *call)
{
    const struct dims *query = call->inputs;
    const struct dims *value = &call->value;
    const struct dims *key = &call->key;
    struct dims *output = call->outputs;
    int last = query->rank - 1;
    bool is_attended[MOST_AXES] = {0};
    find_attended_axes(call, is_attended);
    if (!require(call, last > 1 && value->rank == query->rank && key->rank == query->rank))
        return;

    struct dims scores = {0};
    for (int axis = 0; axis < last; axis++) {
        if (is_attended[axis])
            continue;
        int64_t size = size_broadcast(call, query->sizes[axis], key->sizes[axis]);
        add_axis(call, &scores, size);
        output->sizes[axis] = size_broadcast(call, size, value->sizes[axis]);
    }
    json_t *features = setting(call->layer, "output_shape");
    if (features)
        output->rank--;
    for (size_t i = 0; features && i < item_count(features) && !call->is_uncertain; i++)
        add_axis(call, output, read_number(call, item_at(features, i), 1));
    if (!returns_scores(call, 3))
        return;

    bool is_grouped = setting(call->layer, "num_query_heads");
    add_axis(call, &scores, read_size(call, is_grouped ? "num_query_heads" : "num_heads"));
    for (int axis = 1; axis < last; axis++)
        if (is_attended[axis])
            add_axis(call, &scores, query->sizes[axis]);
    for (int axis = 1; axis < last; axis++)
        if (is_attended[axis])
            add_axis(call, &scores, size_matched(call, key->sizes[axis], value->sizes[axis]));
    add_output(call, scores);
}
