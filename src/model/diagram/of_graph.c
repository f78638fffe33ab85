/* Gathers the steps of a signature into boxes. A layer's steps share one. What only rearranges
 * values has none, and ops without weights that work on a single value share one. */
#include "model/diagram/sketch.h"
#include "model/graph/traces.h"
#include "model/uses/flow.h"

#define MOST_OPS_NAMED 4

enum group_kind {
    GROUP_CLOSED,
    GROUP_CHAIN,  /* ops on one value, which more may join */
    GROUP_SCORES, /* a product of data, and what follows it up to the next product */
};

/* What is known of the ops in a box that is no layer. */
struct group {
    enum group_kind kind;
    uint32_t source;  /* of a chain */
    uint64_t actions; /* a bit for each */
    uint32_t step_count;
    const struct graph_op *ops[MOST_OPS_NAMED + 1];
};

/* An op whose blocks are being gone through. */
struct open_op {
    uint32_t step;
    uint32_t blocks_left;
};

struct drawing {
    struct sketch *sketch;
    struct flow flow;
    const struct uses *uses;
    struct arena scratch;
    uint32_t *box_of_step;
    uint32_t *box_of_layer;
    struct buffer groups; /* by box */
    struct buffer open_ops;
    struct buffer sources; /* the boxes that the step at hand takes data from, each once */
    struct buffer text;
};

static void drawing_free(struct drawing *drawing)
{
    flow_free(&drawing->flow);
    arena_free(&drawing->scratch);
    buffer_free(&drawing->groups);
    buffer_free(&drawing->open_ops);
    buffer_free(&drawing->sources);
    buffer_free(&drawing->text);
}

static uint64_t bit(enum action action)
{
    return (uint64_t)1 << action;
}

static struct group *group_at(const struct drawing *drawing, uint32_t box)
{
    return &BUFFER_ITEMS(&drawing->groups, struct group)[box];
}

static uint32_t add_box(struct drawing *drawing, struct box box, enum group_kind kind)
{
    struct group group = {.kind = kind};
    BUFFER_PUSH(&drawing->groups, group);
    drawing->sketch->drafts.failed |= drawing->groups.failed;
    return sketch_add(drawing->sketch, box);
}

static uint32_t box_at(const struct drawing *drawing, uint32_t step)
{
    return sketch_find(drawing->sketch, drawing->box_of_step[step]);
}

static int number_order(const void *a, const void *b)
{
    return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Returns how many there are. */
static size_t find_sources(struct drawing *drawing, uint32_t number)
{
    const struct flow_step *step = &drawing->flow.steps[number];
    drawing->sources.size = 0;
    for (size_t i = 0; i < drawing->flow.trace->steps[number].input_count; i++) {
        uint32_t box = box_at(drawing, flow_input(&drawing->flow, number, i));
        bool is_setting = action_has_settings(step->action) && i != step->data;
        if (box && !is_setting && takes_data(&drawing->flow, number, i))
            BUFFER_PUSH(&drawing->sources, box);
    }
    size_t count = BUFFER_COUNT(&drawing->sources, uint32_t);
    sort_items(drawing->sources.data, count, sizeof(uint32_t), number_order);
    count = drop_repeats(drawing->sources.data, count, sizeof(uint32_t), number_order);
    drawing->sources.size = count * sizeof(uint32_t);
    return count;
}

static uint32_t source_at(const struct drawing *drawing, size_t n)
{
    return BUFFER_ITEMS(&drawing->sources, uint32_t)[n];
}

static size_t source_count(const struct drawing *drawing)
{
    return BUFFER_COUNT(&drawing->sources, uint32_t);
}

/* Once another box has taken a chain's value, ops that joined the chain would seem to come first.
 */
static void connect_sources(struct drawing *drawing, uint32_t box)
{
    for (size_t i = 0; i < source_count(drawing); i++) {
        uint32_t source = sketch_find(drawing->sketch, source_at(drawing, i));
        sketch_connect(drawing->sketch, source, box);
        if (source != box && group_at(drawing, source)->kind == GROUP_CHAIN)
            group_at(drawing, source)->kind = GROUP_CLOSED;
    }
}

static void note_op(struct group *group, const struct graph_op *op)
{
    for (size_t i = 0; i < COUNT_OF(group->ops); i++) {
        if (!group->ops[i])
            group->ops[i] = op;
        if (group->ops[i] == op)
            return;
    }
}

static void merge_chains(struct drawing *drawing, uint32_t box, uint32_t into)
{
    const struct group *merged = group_at(drawing, box);
    struct group *group = group_at(drawing, into);
    group->actions |= merged->actions;
    group->step_count += merged->step_count;
    for (size_t i = 0; i < COUNT_OF(merged->ops) && merged->ops[i]; i++)
        note_op(group, merged->ops[i]);
    sketch_merge(drawing->sketch, box, into);
}

static uint32_t origin_of(const struct drawing *drawing, uint32_t box)
{
    const struct group *group = group_at(drawing, box);
    return group->kind == GROUP_CHAIN ? sketch_find(drawing->sketch, group->source) : box;
}

/* The chain for a step whose sources all come from one box; NO_BOX if they do not. */
static uint32_t join_chain(struct drawing *drawing)
{
    uint32_t origin = origin_of(drawing, source_at(drawing, 0));
    uint32_t chain = NO_BOX;
    for (size_t i = 1; i < source_count(drawing); i++)
        if (origin_of(drawing, source_at(drawing, i)) != origin)
            return NO_BOX;
    for (size_t i = 0; i < source_count(drawing); i++) {
        uint32_t source = source_at(drawing, i);
        if (source != origin && chain)
            merge_chains(drawing, source, chain);
        else if (source != origin)
            chain = source;
    }
    if (!chain) {
        chain = add_box(drawing, (struct box){.kind = BOX_PLAIN}, GROUP_CHAIN);
        group_at(drawing, chain)->source = origin;
    }
    return chain;
}

/* The recurrent layer or the attention that takes the step in, or NO_BOX. */
static uint32_t join_block(struct drawing *drawing, uint32_t number)
{
    enum action action = drawing->flow.steps[number].action;
    for (size_t i = 0; i < source_count(drawing); i++) {
        uint32_t source = source_at(drawing, i);
        struct group *group = group_at(drawing, source);
        struct box *box = &sketch_at(drawing->sketch, source)->box;
        if (op_is_recurrent(box->op) && drawing->flow.trace->steps[number].depth && !box->gates)
            return source;
        if (group->kind != GROUP_SCORES || action == ACTION_OTHER)
            continue;
        if (action != ACTION_PRODUCT)
            return source;
        if (group->actions & bit(ACTION_SOFTMAX)) {
            *box =
                (struct box){.kind = BOX_LAYER, .op = LAYER_ATTENTION, .title = SPAN("attention")};
            group->kind = GROUP_CLOSED;
            return source;
        }
    }
    return NO_BOX;
}

static uint32_t box_for_op(struct drawing *drawing, uint32_t number)
{
    const struct flow_step *step = &drawing->flow.steps[number];
    bool stands_alone = step->action == ACTION_PRODUCT || step->action == ACTION_POOL ||
                        step->action == ACTION_MEAN;
    uint32_t box = join_block(drawing, number);
    if (!box && !stands_alone)
        box = join_chain(drawing);
    if (!box)
        box = add_box(drawing, (struct box){.kind = BOX_PLAIN},
                      step->action == ACTION_PRODUCT ? GROUP_SCORES : GROUP_CLOSED);
    struct group *group = group_at(drawing, box);
    group->actions |= bit(step->action);
    group->step_count++;
    note_op(group, drawing->flow.trace->steps[number].vertex->node->op);
    return box;
}

/* A constant that is only added or multiplied, such as a mask, makes no layer of its own. */
static bool is_in_layer(const struct flow *flow, const struct flow_step *step)
{
    const struct flow_layer *layer = flow_layer_at(flow, step->layer);
    return step->layer && (layer->op != LAYER_OTHER || step->stage == STAGE_MULTIPLIED ||
                           step->stage == STAGE_SHIFTED);
}

static const char *title_of(enum layer_op op)
{
    if (op == LAYER_UNKNOWN)
        return "cell";
    return op == LAYER_OTHER ? "scale" : layer_op_name(op);
}

static uint32_t box_for_layer(struct drawing *drawing, uint32_t number)
{
    uint32_t whole = whole_layer(&drawing->flow, drawing->flow.steps[number].layer);
    const struct flow_layer *layer = flow_layer_at(&drawing->flow, whole);
    struct box box = {.kind = BOX_LAYER,
                      .op = layer->op,
                      .title = span_of(title_of(layer->op)),
                      .gates = layer->convention->gates};
    if (!drawing->box_of_layer[whole])
        drawing->box_of_layer[whole] = add_box(drawing, box, GROUP_CLOSED);
    return drawing->box_of_layer[whole];
}

static void draw_op(struct drawing *drawing, uint32_t number)
{
    const struct flow_step *step = &drawing->flow.steps[number];
    bool is_passed_by = action_hands_on(step->action) || step->action == ACTION_STORE;
    size_t count = find_sources(drawing, number);
    uint32_t box;
    if (is_passed_by && count <= 1) {
        drawing->box_of_step[number] = count ? source_at(drawing, 0) : NO_BOX;
        return;
    }
    if (is_in_layer(&drawing->flow, step))
        box = box_for_layer(drawing, number);
    else
        box = count ? box_for_op(drawing, number) : NO_BOX;
    if (step->layer && !is_in_layer(&drawing->flow, step) &&
        flow_layer_at(&drawing->flow, step->layer)->step == number)
        drawing->box_of_layer[step->layer] = box;
    if (step->activation) {
        buffer_add_text(&drawing->text, step->activation);
        sketch_at(drawing->sketch, box)->box.activation =
            sketch_keep(drawing->sketch, &drawing->text);
    }
    connect_sources(drawing, box);
    drawing->box_of_step[number] = box;
}

/* A loop or a branch gets what its blocks give. A loop's first block is only its condition. */
static void close_block(struct drawing *drawing, uint32_t yield)
{
    size_t depth = BUFFER_COUNT(&drawing->open_ops, struct open_op);
    if (!depth)
        return;
    struct open_op *open = &BUFFER_ITEMS(&drawing->open_ops, struct open_op)[depth - 1];
    const struct vertex *vertex = drawing->flow.trace->steps[open->step].vertex;
    uint32_t *box = &drawing->box_of_step[open->step];
    bool is_last = --open->blocks_left == 0;
    size_t count = find_sources(drawing, yield);
    if (is_last)
        drawing->open_ops.size -= sizeof *open;
    if (!count || (vertex->kind == VERTEX_LOOP && !is_last))
        return;
    if (is_last && !*box && count == 1 && vertex->kind != VERTEX_OP) {
        *box = source_at(drawing, 0);
        return;
    }
    if (!*box)
        *box = add_box(drawing, (struct box){.kind = BOX_PLAIN, .title = vertex->node->op->name},
                       GROUP_CLOSED);
    connect_sources(drawing, *box);
}

/* What an op such as a Scan gives its block cannot be told apart, so all of it leads to the op. */
static void open_blocks(struct drawing *drawing, uint32_t number)
{
    const struct vertex *vertex = drawing->flow.trace->steps[number].vertex;
    struct open_op open = {.step = number, .blocks_left = vertex->block_count};
    BUFFER_PUSH(&drawing->open_ops, open);
    if (vertex->kind != VERTEX_OP || !find_sources(drawing, number))
        return;
    drawing->box_of_step[number] = add_box(
        drawing, (struct box){.kind = BOX_PLAIN, .title = vertex->node->op->name}, GROUP_CLOSED);
    connect_sources(drawing, drawing->box_of_step[number]);
}

static uint32_t add_port(struct drawing *drawing, enum box_kind kind,
                         const struct signature_tensor *tensor)
{
    if (tensor->dtype)
        buffer_printf(&drawing->text, "%s ", dtype_name(tensor->dtype).text);
    if (tensor->shape.rank != RANK_UNKNOWN)
        shape_print(&drawing->text, tensor->shape);
    struct box box = {
        .kind = kind, .title = tensor->key, .type = sketch_keep(drawing->sketch, &drawing->text)};
    return add_box(drawing, box, GROUP_CLOSED);
}

/* The steps of the inputs follow the first, and the results are those of the outputs. */
static void draw_ports(struct drawing *drawing, const struct signature *signature, enum side side)
{
    size_t next = 0;
    for (size_t i = 0; i < signature->sides[side].count; i++) {
        const struct signature_tensor *tensor = &signature->sides[side].tensors[i];
        uint32_t box = add_port(drawing, side == SIDE_INPUTS ? BOX_INPUT : BOX_OUTPUT, tensor);
        for (size_t n = 0; n < component_count(tensor); n++, next++) {
            if (side == SIDE_INPUTS)
                drawing->box_of_step[1 + next] = box;
            else
                sketch_connect(drawing->sketch,
                               drawing->box_of_step[drawing->flow.trace->results[next].step], box);
        }
    }
}

/* What leaves a loop that is made of ops is what its last turn has handed back to a Merge. */
static void follow_turn(struct drawing *drawing, uint32_t number)
{
    const struct flow *flow = &drawing->flow;
    uint32_t value = flow_input(flow, number, 0);
    uint32_t *boxes = drawing->box_of_step;
    if (flow->trace->steps[number].vertex->kind == VERTEX_EXIT)
        boxes[number] = boxes[flow_input(flow, value, 0)];
    else if (boxes[value] && flow_input(flow, number, 1))
        boxes[flow_input(flow, number, 1)] = boxes[value];
}

static void draw_step(struct drawing *drawing, uint32_t number)
{
    const struct step *step = &drawing->flow.trace->steps[number];
    if (step->kind == STEP_YIELD)
        close_block(drawing, number);
    else if (step->kind == STEP_PARAMETER)
        drawing->box_of_step[number] = drawing->box_of_step[flow_input(&drawing->flow, number, 0)];
    else if (step->kind == STEP_OP && step->vertex->block_count)
        open_blocks(drawing, number);
    else if (step->kind == STEP_OP &&
             (step->vertex->kind == VERTEX_EXIT || step->vertex->kind == VERTEX_NEXT_ITERATION))
        follow_turn(drawing, number);
    else if (step->kind == STEP_OP && drawing->flow.steps[number].is_data)
        draw_op(drawing, number);
}

/* Frameworks spell these activations out. */
static const char *composite_name(const struct group *group)
{
    uint64_t sums = bit(ACTION_ADD) | bit(ACTION_MULTIPLY);
    uint64_t others =
        group->actions & ~(sums | bit(ACTION_DIVIDE) | bit(ACTION_NEGATE) | bit(ACTION_ARITHMETIC));
    if (group->actions == (bit(ACTION_SIGMOID) | bit(ACTION_MULTIPLY)) && group->step_count == 2)
        return "silu";
    if (others == bit(ACTION_ERF) && group->step_count > 2)
        return "gelu";
    return others == bit(ACTION_TANH) && (group->actions & sums) == sums && group->step_count > 5
               ? "gelu"
               : NULL;
}

static void name_group(struct drawing *drawing, uint32_t number)
{
    const struct group *group = group_at(drawing, number);
    struct draft *draft = sketch_at(drawing->sketch, number);
    const char *composite = composite_name(group);
    if (draft->box.title.size)
        return;
    buffer_add_text(&drawing->text, composite ? composite : "");
    for (size_t i = 0; !composite && i < COUNT_OF(group->ops) && group->ops[i]; i++) {
        buffer_add_text(&drawing->text, i ? ", " : "");
        buffer_add_span(&drawing->text, i < MOST_OPS_NAMED ? group->ops[i]->name : SPAN("..."));
    }
    draft->box.title = sketch_keep(drawing->sketch, &drawing->text);
    draft->is_trailer = group->source && !(group->actions & bit(ACTION_OTHER));
}

static void add_weight(struct drawing *drawing, uint32_t leaf, uint32_t layer, enum use_kind kind)
{
    const struct flow_step *step = &drawing->flow.steps[leaf];
    uint32_t box = drawing->box_of_layer[whole_layer(&drawing->flow, layer)];
    struct box *drawn = &sketch_at(drawing->sketch, box)->box;
    if (!box || kind == USE_OPERAND || (!kind && !is_weighty(&drawing->flow, leaf)))
        return;
    struct box_weight weight = {.label = span_of(kind ? use_kind_name(kind) : "tensor"),
                                .shape = SHAPE_UNKNOWN};
    if (step->shape.rank != RANK_UNKNOWN &&
        !shape_keep(&weight.shape, step->shape.dims, (size_t)step->shape.rank, "",
                    drawing->sketch->arena, drawing->sketch->error))
        drawing->sketch->weights.failed = true;
    sketch_add_weight(drawing->sketch, box, (uint64_t)(kind ? kind : USE_OPERAND) << 32 | leaf,
                      weight);
    /* A weight that two layers share names the one that it belongs to. */
    if (step->tensor && kind && !drawn->name.size && step->purpose.layer == layer)
        drawn->name = use_of(drawing->uses, step->tensor)->layer;
}

static void add_weights(struct drawing *drawing)
{
    const struct flow *flow = &drawing->flow;
    for (uint32_t i = 1; i < flow->trace->count; i++)
        if (flow->steps[i].leaf == i)
            add_weight(drawing, i, flow->steps[i].purpose.layer, flow->steps[i].purpose.kind);
    for (uint32_t i = 1; i < BUFFER_COUNT(&flow->layers, struct flow_layer); i++) {
        const struct flow_layer *layer = flow_layer_at(flow, i);
        if (layer->kernel && !layer->partner && flow->steps[layer->kernel].purpose.layer != i)
            add_weight(drawing, layer->kernel, i,
                       layer->op == LAYER_EMBEDDING ? USE_TABLE : USE_KERNEL);
    }
}

bool sketch_graph(struct sketch *sketch, const struct model *model)
{
    struct error *error = sketch->error;
    AUTO(drawing_free)
    struct drawing drawing = {.sketch = sketch, .uses = model_uses(model, error)};
    const struct signature *signature =
        drawing.uses ? main_signature(model->default_graph, error) : NULL;
    const struct trace *trace =
        signature ? trace_signature(model->default_graph, signature, &drawing.scratch, error)
                  : NULL;
    if (!trace || !flow_find(&drawing.flow, trace, model, error))
        return false;
    size_t layer_count = BUFFER_COUNT(&drawing.flow.layers, struct flow_layer);
    drawing.box_of_step = ARENA_NEW(&drawing.scratch, uint32_t, trace->count, error);
    drawing.box_of_layer = ARENA_NEW(&drawing.scratch, uint32_t, layer_count, error);
    buffer_add_repeated(&drawing.groups, 0, sizeof(struct group));
    if (!drawing.box_of_step || !drawing.box_of_layer || !buffer_ok(&drawing.groups, error))
        return false;
    draw_ports(&drawing, signature, SIDE_INPUTS);
    for (uint32_t i = 1; i < trace->count; i++)
        draw_step(&drawing, i);
    draw_ports(&drawing, signature, SIDE_OUTPUTS);
    if (!buffer_ok(&sketch->drafts, error) || !buffer_ok(&drawing.sources, error) ||
        !buffer_ok(&drawing.open_ops, error))
        return false;
    for (uint32_t i = 1; i < sketch_count(sketch); i++)
        name_group(&drawing, i);
    add_weights(&drawing);
    return true;
}
