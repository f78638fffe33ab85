#include "formats/keras/shapes/infer.h"

#include "base/interrupt.h"
#include "formats/keras/shapes/rules.h"
#include "formats/keras/shapes/wiring.h"

/* A nested model is run for each of its calls, which could take exponential time. So the nodes and
 * ports that are visited are limited to a multiple of those that there are, plus a fixed number. */
#define EFFORT_FACTOR 4
#define LEAST_EFFORT 250000

/* What all calls of a row's layer so far have in common. */
struct row_outputs {
    bool is_called;
    struct dims *items;
    size_t count;
};

struct inference {
    struct row_outputs *rows;
    size_t effort_left;
    bool has_skipped_calls;
    struct arena *scratch;
    struct error *error;
};

/* One pass over a model, for one set of inputs. */
struct model_run {
    const struct wiring *wiring;
    struct node_state {
        struct dims given; /* to an input, by the model's caller */
        size_t first_output;
        size_t output_count;
    } * states;
    struct buffer outputs; /* of all nodes */
    struct buffer arguments;
    bool has_other_inputs; /* than it declares, so what its config records does not hold */
    bool has_stale_builds; /* a layer was first called on another shape, in some other model */
};

static void model_run_free(struct model_run *run)
{
    free(run->states);
    buffer_free(&run->outputs);
    buffer_free(&run->arguments);
}

static bool contradicts(const struct dims *a, const struct dims *b)
{
    for (int axis = 0; axis < MIN(a->rank, b->rank); axis++)
        if (a->sizes[axis] != b->sizes[axis] && MIN(a->sizes[axis], b->sizes[axis]) != ANY_SIZE)
            return true;
    return a->rank && b->rank && a->rank != b->rank;
}

static struct dims output_of(const struct model_run *run, size_t node, size_t output)
{
    const struct dims *outputs = BUFFER_ITEMS(&run->outputs, struct dims);
    if (node == NO_NODE || !outputs)
        return (struct dims){0};
    const struct node_state *source = &run->states[node];
    if (output == ONLY_OUTPUT && source->output_count == 1)
        output = 0;
    if (output >= source->output_count)
        return (struct dims){0};
    return outputs[source->first_output + output];
}

static struct dims dims_at(struct model_run *run, const struct port *port)
{
    struct dims inferred = output_of(run, port->node, port->output);
    if (run->has_other_inputs)
        return inferred;
    struct dims recorded = dims_of_json(port->recorded);
    if (recorded.rank)
        return recorded;
    struct dims built_for = dims_of_json(port->built_for);
    if (contradicts(&inferred, &built_for)) {
        run->has_stale_builds = true;
        return (struct dims){0};
    }
    return inferred.rank || run->has_stale_builds ? inferred : built_for;
}

static void gather(struct model_run *run, struct port_range ports, struct buffer *shapes)
{
    for (size_t i = 0; i < ports.count; i++) {
        struct dims dims = dims_at(run, &run->wiring->ports[ports.first + i]);
        BUFFER_PUSH(shapes, dims);
    }
}

static void keep_common(struct dims *common, const struct dims *other)
{
    if (common->rank != other->rank)
        common->rank = 0;
    for (int axis = 0; axis < common->rank; axis++)
        if (common->sizes[axis] != other->sizes[axis])
            common->sizes[axis] = ANY_SIZE;
}

static bool note_call(struct inference *inference, const struct model_run *run, size_t node)
{
    const struct keras_layer *layer = run->wiring->nodes[node].layer;
    const struct node_state *state = &run->states[node];
    if (!layer || layer->row == NO_ROW)
        return true;
    struct row_outputs *row = &inference->rows[layer->row];
    if (!row->is_called) {
        row->count = state->output_count;
        row->items = ARENA_NEW(inference->scratch, struct dims, row->count, inference->error);
        if (!row->items)
            return false;
    }
    row->count = MIN(row->count, state->output_count);
    for (size_t i = 0; i < row->count; i++) {
        struct dims dims = output_of(run, node, i);
        if (row->is_called)
            keep_common(&row->items[i], &dims);
        else
            row->items[i] = dims;
    }
    row->is_called = true;
    return true;
}

static bool run_model(struct inference *inference, const struct wiring *wiring,
                      const struct layer_call *call, struct buffer *outputs);

static bool run_layer(struct inference *inference, const struct wiring *inner,
                      struct layer_call *call, struct buffer *outputs);

static bool run_each_step(struct inference *inference, const struct wiring *inner,
                          struct layer_call *call, struct buffer *outputs)
{
    if (!call->inputs || call->input_count != 1 || call->inputs->rank < 3)
        return true;
    struct dims sequence = call->inputs[0];
    struct dims step = {.rank = sequence.rank - 1, .sizes = {ANY_SIZE}};
    for (int axis = 1; axis < step.rank; axis++)
        step.sizes[axis] = sequence.sizes[axis + 1];
    struct layer_call wrapped = {.layer = call->layer->wrapped, .inputs = &step, .input_count = 1};
    size_t first = BUFFER_COUNT(outputs, struct dims);
    if (!run_layer(inference, inner, &wrapped, outputs))
        return false;
    for (size_t i = first; i < BUFFER_COUNT(outputs, struct dims); i++) {
        struct dims *output = &BUFFER_ITEMS(outputs, struct dims)[i];
        sequence.rank = output->rank && output->rank < MOST_AXES ? output->rank + 1 : 0;
        for (int axis = 2; axis < sequence.rank; axis++)
            sequence.sizes[axis] = output->sizes[axis - 1];
        *output = sequence;
    }
    return true;
}

static bool run_nested(struct inference *inference, const struct wiring *inner,
                       const struct layer_call *call, struct buffer *outputs)
{
    size_t effort = inner->node_count + inner->port_count;
    if (effort > inference->effort_left) {
        inference->has_skipped_calls = true;
        return true;
    }
    inference->effort_left -= effort;
    const struct keras_layer *model = call->layer;
    if (model->is_built_in &&
        span_among(model->class_name, WORDS("Sequential", "Functional", "Model", "Pipeline")))
        return run_model(inference, inner, call, outputs);

    /* A subclass may do anything before and after its layers. */
    AUTO(buffer_free) struct buffer unused = {0};
    struct layer_call blind = {.layer = model};
    return run_model(inference, inner, &blind, &unused);
}

/* Appends the call's outputs, if they are certain. Reading the config has bounded the depth. */
static bool run_layer(struct inference *inference, const struct wiring *inner,
                      struct layer_call *call, struct buffer *outputs)
{
    if (is_time_distributed(call->layer))
        return run_each_step(inference, inner, call, outputs);
    if (inner)
        return run_nested(inference, inner, call, outputs);
    apply_rule(call);
    buffer_add(outputs, call->outputs, call->output_count * sizeof *call->outputs);
    return true;
}

static bool run_call(struct inference *inference, struct model_run *run, const struct node *node)
{
    run->arguments.size = 0;
    gather(run, node->ports, &run->arguments);
    if (!buffer_ok(&run->arguments, inference->error))
        return false;
    struct layer_call call = {.layer = node->layer,
                              .inputs = BUFFER_ITEMS(&run->arguments, struct dims),
                              .input_count = node->input_count,
                              .keywords = node->keywords,
                              .argument_count = node->argument_count};
    if (node->ports.count > node->input_count) {
        call.value = call.inputs[node->input_count];
        call.key = call.inputs[node->input_count + 1];
    }
    return run_layer(inference, node->inner, &call, &run->outputs);
}

static void give_inputs(struct model_run *run, const struct layer_call *call)
{
    const struct wiring *wiring = run->wiring;
    for (size_t i = 0; call->input_count == wiring->inputs.count && i < call->input_count; i++) {
        size_t node = wiring->ports[wiring->inputs.first + i].node;
        if (node == NO_NODE || !call->inputs[i].rank)
            continue;
        struct dims declared = dims_of_json(wiring->nodes[node].declared);
        run->states[node].given = call->inputs[i];
        run->has_other_inputs |= !dims_equal(&declared, &call->inputs[i]);
    }
}

/* A nested model takes a batch of any size. It may squeeze or expand an input of another rank. */
static struct dims input_dims(const struct node *node, struct dims given, bool is_nested)
{
    struct dims declared = dims_of_json(node->declared);
    if (is_nested)
        declared.sizes[0] = ANY_SIZE;
    if (!given.rank)
        return declared;
    return declared.rank && declared.rank != given.rank ? (struct dims){0} : given;
}

static bool run_model(struct inference *inference, const struct wiring *wiring,
                      const struct layer_call *call, struct buffer *outputs)
{
    AUTO(model_run_free) struct model_run run = {.wiring = wiring};
    run.states = calloc(wiring->node_count + 1, sizeof *run.states);
    if (!run.states)
        return fail_memory(inference->error);
    give_inputs(&run, call);
    for (size_t i = 0; i < wiring->node_count; i++) {
        size_t at = wiring->order[i];
        const struct node *node = &wiring->nodes[at];
        struct node_state *state = &run.states[at];
        state->first_output = BUFFER_COUNT(&run.outputs, struct dims);
        if (node->is_input) {
            struct dims input = input_dims(node, state->given, call->layer->parent);
            BUFFER_PUSH(&run.outputs, input);
        } else if (!run_call(inference, &run, node)) {
            return false;
        }
        state->output_count = BUFFER_COUNT(&run.outputs, struct dims) - state->first_output;
        if (!buffer_ok(&run.outputs, inference->error) || !keep_going(inference->error) ||
            !note_call(inference, &run, at))
            return false;
    }
    gather(&run, wiring->outputs, outputs);
    return true;
}

static bool fill_row(struct layer *row, const struct row_outputs *inferred, struct arena *arena,
                     struct error *error)
{
    bool has_any = false;
    for (size_t i = 0; i < inferred->count; i++)
        has_any |= inferred->items[i].rank != 0;
    if (!has_any)
        return true;
    size_t count = MAX(row->output_count, inferred->count);
    struct shape *shapes = ARENA_NEW(arena, struct shape, count, error);
    if (!shapes)
        return false;
    for (size_t i = 0; i < count; i++) {
        shapes[i] = i < row->output_count ? row->output_shapes[i] : SHAPE_UNKNOWN;
        if (shapes[i].rank != RANK_UNKNOWN || i >= inferred->count || !inferred->items[i].rank)
            continue;
        const struct dims *dims = &inferred->items[i];
        if (!shape_keep(&shapes[i], dims->sizes, (size_t)dims->rank, "", arena, error))
            return false;
    }
    row->output_shapes = shapes;
    row->output_count = count;
    return true;
}

bool infer_shapes(const struct keras_config *config, struct layer *rows, struct arena *arena,
                  struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer unused = {0};
    const struct wiring *wiring = wire_model(config, &scratch, error);
    if (!wiring)
        return false;
    struct inference inference = {
        .rows = ARENA_NEW(&scratch, struct row_outputs, config->row_count, error),
        .effort_left = EFFORT_FACTOR * wiring->total + LEAST_EFFORT,
        .scratch = &scratch,
        .error = error,
    };
    struct layer_call call = {.layer = &config->root};
    if (!inference.rows || !run_model(&inference, wiring, &call, &unused))
        return false;
    for (size_t i = 0; i < config->row_count; i++) {
        bool lacks_calls = inference.has_skipped_calls && config->rows[i]->parent->parent;
        if (!lacks_calls && !fill_row(&rows[i], &inference.rows[i], arena, error))
            return false;
    }
    return true;
}
