/* A node for each step of the main signature that works on data. */
#include "model/graph/traces.h"
#include "model/wiring/draft.h"

/* What is known of the data that a step gives. */
struct track {
    uint32_t node;
    struct feature_maps maps;
    bool is_reversed; /* since the last layer */
};

/* An op whose blocks are being gone through. */
struct open_op {
    uint32_t step;
    uint32_t blocks_left;
    uint32_t node;            /* of what the op and its blocks so far give */
    struct feature_maps maps; /* that each of those blocks gives, as the branches of an If may */
};

struct tracker {
    struct wiring_draft *draft;
    struct flow flow;
    struct arena scratch;
    struct track *tracks;       /* by step */
    struct wired_layer *layers; /* these four are by the flow's layers */
    bool *reads_backward;
    struct attention_part *projections;
    struct cell_gates *gates;
    struct buffer open_ops;
    struct buffer inputs; /* of the node at hand */
};

static void tracker_free(struct tracker *tracker)
{
    flow_free(&tracker->flow);
    arena_free(&tracker->scratch);
    buffer_free(&tracker->open_ops);
    buffer_free(&tracker->inputs);
}

/* Takes the inputs that have been gathered. NO_NODE if memory has run out. */
static uint32_t add_node(struct tracker *tracker, struct wired_node node)
{
    struct wiring_draft *draft = tracker->draft;
    node.input_count = (uint32_t)BUFFER_COUNT(&tracker->inputs, uint32_t);
    uint32_t *inputs = ARENA_NEW(draft->arena, uint32_t, node.input_count, draft->error);
    if (inputs && node.input_count)
        memcpy(inputs, tracker->inputs.data, tracker->inputs.size);
    node.inputs = inputs;
    tracker->inputs.size = 0;
    BUFFER_PUSH(&draft->nodes, node);
    draft->nodes.failed |= !inputs || tracker->inputs.failed;
    return draft->nodes.failed ? NO_NODE
                               : (uint32_t)BUFFER_COUNT(&draft->nodes, struct wired_node) - 1;
}

static bool is_of_norm(const struct flow *flow, uint32_t number)
{
    return flow_layer_at(flow, flow->steps[number].layer)->op == LAYER_NORM;
}

/* A normalization that is spelled out, and reshapes flattened maps once more, may take runs of them
 * as groups. Every port then has to flatten as the model does. */
static void note_groups(struct tracker *tracker, uint32_t number)
{
    const struct flow *flow = &tracker->flow;
    uint32_t input = flow_input(flow, number, flow->steps[number].data);
    const struct flow_layer *layer = flow_layer_at(flow, flow->steps[number].layer);
    const struct tensor *scales = flow->steps[flow->steps[layer->scale].leaf].tensor;
    bool is_spelled_out = flow->steps[layer->step].action == ACTION_ROOT;
    if (!is_spelled_out || !scales || flow->steps[input].action != ACTION_RESHAPE)
        return;
    struct feature_maps flat =
        tracker->tracks[flow_input(flow, input, flow->steps[input].data)].maps;
    if (maps_are_flattened_to(flat, scales->elements))
        lose_order(&tracker->tracks[input].maps);
}

/* Returns the track of the first. Maps that meet their own mean or variance keep their order. */
static struct track gather_inputs(struct tracker *tracker, uint32_t number)
{
    const struct flow *flow = &tracker->flow;
    const struct flow_step *step = &flow->steps[number];
    struct track first = {0};
    for (size_t i = 0; i < flow->trace->steps[number].input_count; i++) {
        struct track input = tracker->tracks[flow_input(flow, number, i)];
        bool is_setting = action_has_settings(step->action) && i != step->data;
        if (is_setting || !takes_data(flow, number, i))
            continue;
        if (!tracker->inputs.size)
            first = input;
        if (!is_of_norm(flow, number))
            first.maps = maps_after_meeting(first.maps, input.maps);
        else if (!first.maps.channels)
            first.maps = input.maps;
        BUFFER_PUSH(&tracker->inputs, input.node);
    }
    return first;
}

static struct span module_of(struct tracker *tracker, const struct vertex *vertex)
{
    AUTO(buffer_free) struct buffer text = {0};
    struct node_reader *nodes = &tracker->flow.nodes;
    struct error *error = tracker->draft->error;
    if (nodes->links->dialect->print_module && !vertex->node->body)
        nodes->links->dialect->print_module(nodes, vertex, &text);
    struct span module = buffer_span(&text);
    bool is_kept = !nodes->reader.failed && buffer_ok(&text, error) &&
                   arena_keep(tracker->draft->arena, &module, error);
    return reader_require(&nodes->reader, is_kept) ? module : SPAN("");
}

/* TensorFlow dilates some convolutions by moving their data around an op that does not. */
static bool is_input_moved(const struct flow *flow, uint32_t number)
{
    uint32_t input = flow_input(flow, number, flow->steps[number].data);
    if (flow->steps[input].action == ACTION_EXPAND)
        input = flow_input(flow, input, flow->steps[input].data);
    return flow->steps[input].action == ACTION_MOVE;
}

static void track_op(struct tracker *tracker, uint32_t number)
{
    struct flow *flow = &tracker->flow;
    const struct flow_step *step = &flow->steps[number];
    const struct vertex *vertex = flow->trace->steps[number].vertex;
    struct operation operation = flow_operation(flow, number);
    if (is_of_norm(flow, number))
        note_groups(tracker, number);
    struct track input = gather_inputs(tracker, number);
    uint32_t layer = whole_layer(flow, step->layer);
    bool starts_layer = step->layer && flow_layer_at(flow, step->layer)->step == number;
    struct wired_node node = {
        .layer = layer,
        .has_kernel = starts_layer && flow_layer_at(flow, step->layer)->kernel,
        .activates = step->activation || action_activates(step->action),
        .joins = step->action == ACTION_JOIN,
        .is_loose = step->action == ACTION_OTHER && tracker->inputs.size > sizeof(uint32_t)};
    struct track *track = &tracker->tracks[number];
    track->node = add_node(tracker, node);
    track->maps = maps_after_step(flow, number, &operation, input.maps);
    note_applications(tracker->draft->wiring, flow, number, &operation, input.maps);
    track->is_reversed = action_hands_on(step->action) && input.is_reversed != operation.reverses;
    if (starts_layer && layer == step->layer) {
        tracker->layers[layer].node = track->node;
        tracker->layers[layer].input = input.maps;
        if (operation.sliding.padding && !is_input_moved(flow, number))
            tracker->layers[layer].sliding = operation.sliding;
        tracker->layers[layer].module = module_of(tracker, vertex);
        tracker->reads_backward[layer] = input.is_reversed != operation.reverses;
    }
    /* A normalization that is spelled out starts at the root of its variance, before any maps. */
    if (is_of_norm(flow, number) && input.maps.channels)
        tracker->layers[layer].input = input.maps;
    struct open_op open = {.step = number, .blocks_left = vertex->block_count, .node = track->node};
    if (open.blocks_left)
        BUFFER_PUSH(&tracker->open_ops, open);
}

/* Once its last block has been gone through, an op stands for all that its blocks give. */
static void track_yield(struct tracker *tracker, uint32_t number)
{
    size_t depth = BUFFER_COUNT(&tracker->open_ops, struct open_op);
    if (!depth)
        return;
    struct open_op *open = &BUFFER_ITEMS(&tracker->open_ops, struct open_op)[depth - 1];
    struct feature_maps maps = gather_inputs(tracker, number).maps;
    bool is_first = open->blocks_left == tracker->flow.trace->steps[open->step].vertex->block_count;
    if (is_first)
        open->maps = maps;
    else if (maps.channels == open->maps.channels && maps.order == open->maps.order)
        open->maps = maps_after_meeting(open->maps, maps);
    else
        open->maps = (struct feature_maps){0};
    BUFFER_PUSH(&tracker->inputs, open->node);
    open->node = add_node(tracker, (struct wired_node){0});
    if (--open->blocks_left)
        return;
    tracker->tracks[open->step] = (struct track){.node = open->node, .maps = open->maps};
    tracker->open_ops.size -= sizeof *open;
}

/* What leaves a loop that is made of ops is what its last turn has handed back to a Merge. */
static void track_step(struct tracker *tracker, uint32_t number)
{
    const struct flow *flow = &tracker->flow;
    const struct step *step = &flow->trace->steps[number];
    struct track *tracks = tracker->tracks;
    uint32_t first = flow_input(flow, number, 0);
    enum vertex_kind kind = step->kind == STEP_OP ? step->vertex->kind : VERTEX_OP;
    if (step->kind == STEP_YIELD)
        track_yield(tracker, number);
    else if (step->kind == STEP_PARAMETER)
        tracks[number] = tracks[first];
    else if (kind == VERTEX_EXIT)
        tracks[number] = tracks[flow_input(flow, first, 0)];
    else if (kind == VERTEX_NEXT_ITERATION && flow_input(flow, number, 1))
        tracks[flow_input(flow, number, 1)] = tracks[first];
    else if (step->kind == STEP_OP && flow->steps[number].is_data)
        track_op(tracker, number);
    else if (step->kind == STEP_INPUT)
        tracks[number].node = add_node(tracker, (struct wired_node){0});
}

static void name_outputs(struct tracker *tracker, const struct signature *signature)
{
    const struct value *results = tracker->flow.trace->results;
    struct wired_node *nodes = BUFFER_ITEMS(&tracker->draft->nodes, struct wired_node);
    for (size_t i = 0; i < signature->sides[SIDE_OUTPUTS].count; i++) {
        const struct signature_tensor *tensor = &signature->sides[SIDE_OUTPUTS].tensors[i];
        uint32_t node = component_count(tensor) ? tracker->tracks[results->step].node : NO_NODE;
        uint64_t number;
        bool is_numbered = span_starts_with(tensor->key, "output_") &&
                           span_to_decimal(span_after_last(tensor->key, '_'), &number);
        if (node)
            nodes[node].output = (struct wired_output){
                .name = tensor->key, .number = is_numbered ? (uint32_t)number + 1 : 0};
        results += component_count(tensor);
    }
}

/* An op that takes a tensor for each gate takes those of the second direction after the first. */
static void set_gates(const struct tracker *tracker, struct site *site, struct purpose purpose)
{
    static const char *const single_gates[] = {"i", "f", "c", "o"};
    const struct convention *convention = flow_layer_at(&tracker->flow, purpose.layer)->convention;
    site->gates = convention->gates ? convention->gates : tracker->gates[purpose.layer].order;
    site->lacks_sigmoid = tracker->gates[purpose.layer].lacks_sigmoid;
    if (tracker->reads_backward[purpose.layer])
        site->direction = DIRECTION_BACKWARD;
    if (convention->framework == FRAMEWORK_TFLITE && convention->op == LAYER_LSTM) {
        site->gates = single_gates[purpose.slot % COUNT_OF(single_gates)];
        if (purpose.slot >= COUNT_OF(single_gates))
            site->direction = DIRECTION_BACKWARD;
    }
    if (purpose.is_joined)
        site->gates = NULL;
}

static bool add_sites(struct tracker *tracker)
{
    const struct flow *flow = &tracker->flow;
    struct wiring *wiring = tracker->draft->wiring;
    const struct uses *uses = wiring->uses;
    struct purpose *purposes =
        ARENA_NEW(&tracker->scratch, struct purpose, uses->item_count, tracker->draft->error);
    if (!purposes)
        return false;
    for (size_t i = 0; i < flow->trace->count; i++)
        if (flow->steps[i].tensor)
            purpose_merge(&purposes[original_number(uses, flow->steps[i].tensor)],
                          flow->steps[i].purpose);
    for (size_t i = 0; i < uses->item_count; i++) {
        struct site *site = &wiring->sites[i];
        *site = (struct site){.layer = purposes[i].layer,
                              .projection = tracker->projections[purposes[i].layer].projection,
                              .application = site->application,
                              .fuses_in_order =
                                  tracker->projections[purposes[i].layer].fuses_in_order &&
                                  !purposes[i].is_joined,
                              .is_shared = purposes[i].is_shared};
        site->is_rearranged = purposes[i].kind == USE_KERNEL && op_is_convolution(purposes[i].op) &&
                              !flow_layer_at(flow, site->layer)->convention->framework;
        if (op_is_recurrent(purposes[i].op))
            set_gates(tracker, site, purposes[i]);
    }
    return true;
}

static bool tracker_prepare(struct tracker *tracker)
{
    struct error *error = tracker->draft->error;
    struct arena *scratch = &tracker->scratch;
    size_t count = BUFFER_COUNT(&tracker->flow.layers, struct flow_layer);
    tracker->tracks = ARENA_NEW(scratch, struct track, tracker->flow.trace->count, error);
    tracker->layers = ARENA_NEW(scratch, struct wired_layer, count, error);
    tracker->reads_backward = ARENA_NEW(scratch, bool, count, error);
    tracker->projections = ARENA_NEW(scratch, struct attention_part, count, error);
    tracker->gates = ARENA_NEW(scratch, struct cell_gates, count, error);
    return tracker->tracks && tracker->layers && tracker->reads_backward && tracker->projections &&
           tracker->gates;
}

bool wire_graph(struct wiring_draft *draft, const struct model *model)
{
    struct error *error = draft->error;
    AUTO(tracker_free) struct tracker tracker = {.draft = draft};
    struct flow *flow = &tracker.flow;
    const struct signature *signature = main_signature(model->default_graph, error);
    const struct trace *trace =
        signature ? trace_signature(model->default_graph, signature, &tracker.scratch, error)
                  : NULL;
    if (!trace || !flow_find(flow, trace, model, error) || !tracker_prepare(&tracker))
        return false;
    for (uint32_t i = 1; i < trace->count && !flow->nodes.reader.failed; i++)
        track_step(&tracker, i);
    name_outputs(&tracker, signature);
    find_epsilons(flow, tracker.layers);
    if (!find_projections(flow, tracker.projections) ||
        !find_gates(flow, tracker.gates, draft->arena))
        return false;
    size_t layer_count = BUFFER_COUNT(&flow->layers, struct flow_layer);
    for (size_t i = 1; i < layer_count; i++)
        tracker.layers[i].slicing = tracker.projections[i].slicing;
    buffer_add(&draft->layers, tracker.layers + 1, (layer_count - 1) * sizeof *tracker.layers);
    return !flow->nodes.reader.failed && buffer_ok(&draft->nodes, error) &&
           buffer_ok(&tracker.open_ops, error) && add_sites(&tracker);
}
