#include "model/uses/flow.h"

#include "base/interrupt.h"
#include "model/names/labels.h"

#define MOST_HOPS_BACK 16

void flow_free(struct flow *flow)
{
    node_reader_free(&flow->nodes);
    buffer_free(&flow->layers);
    buffer_free(&flow->claims);
}

/* A walk also reaches what an op merely waits for. */
static void find_live_steps(struct flow *flow)
{
    const struct trace *trace = flow->trace;
    for (size_t i = 0; i < trace->result_count; i++)
        flow->steps[trace->results[i].step].is_live = true;
    for (size_t i = trace->count; i-- > 1;) {
        const struct step *step = &trace->steps[i];
        flow->steps[i].is_live |= step->kind == STEP_YIELD || step_has_effect(step);
        for (size_t n = 0; flow->steps[i].is_live && n < step->input_count; n++)
            flow->steps[step->inputs[n].step].is_live = true;
    }
}

static bool takes_any_data(const struct flow *flow, uint32_t step)
{
    for (size_t i = 0; i < flow->trace->steps[step].input_count; i++)
        if (takes_data(flow, step, i))
            return true;
    return false;
}

/* Rows that are taken by a list of indexes, even a fixed one, make a matrix a table. */
static bool looks_up_table(struct flow *flow, uint32_t step, const struct operation *lookup)
{
    uint32_t table = flow_input(flow, step, lookup->data);
    const struct flow_step *indexes = &flow->steps[flow_input(flow, step, lookup->second)];
    if (!is_weighty(flow, table) || (!indexes->is_data && indexes->shape.rank == 0))
        return false;
    struct integers axis = numbers_of(flow, step, lookup);
    return flow->steps[table].shape.rank <= 2 && axis.count == 1 && axis.items[0] == 0;
}

static bool gives_data(const struct flow *flow, uint32_t number, const struct operation *operation)
{
    const struct step *step = &flow->trace->steps[number];
    if (operation->action == ACTION_MEASURE)
        return false;
    if (operation->action == ACTION_LAYER || operation->action == ACTION_LOOKUP)
        return true;
    if (action_has_settings(operation->action))
        return takes_data(flow, number, operation->data);
    if (takes_any_data(flow, number) || step->input_count < step->vertex->data_count)
        return true;
    return operation->action == ACTION_OTHER && (step_has_effect(step) || !step->input_count);
}

/* Whether a Merge only gets back what it gave, as does one that carries a weight through a loop. */
static bool is_invariant(const struct links *links, const struct vertex *merge)
{
    const struct vertex *vertices = links->bodies[merge->node->body].vertices;
    if (merge->kind != VERTEX_MERGE || merge->data_count != 2)
        return false;
    uint32_t next = merge->edges[1].vertex;
    for (int hops = 0; hops < MOST_HOPS_BACK && next != NO_VERTEX; hops++) {
        const struct vertex *vertex = &vertices[next];
        if (vertex == merge)
            return true;
        bool hands_on = vertex->kind == VERTEX_NEXT_ITERATION || vertex->kind == VERTEX_SWITCH ||
                        (vertex->kind == VERTEX_IDENTITY && vertex->data_count == 1);
        if (!hands_on || !vertex->data_count)
            return false;
        next = vertex->edges[0].vertex;
    }
    return false;
}

struct operation flow_operation(struct flow *flow, uint32_t number)
{
    const struct vertex *vertex = flow->trace->steps[number].vertex;
    const struct operation **known = &flow->translated[vertex->number];
    struct operation operation = *known ? **known : *vertex->traits->operation;
    if (*known || operation.action == ACTION_OTHER)
        return operation;
    flow->trace->links->dialect->translate(&flow->nodes, vertex, &operation);
    arena_reset(&flow->nodes.scratch);
    struct operation *kept =
        vertex->node->body
            ? reader_allocate(&flow->nodes.reader, &flow->nodes.arena, 1, sizeof *kept)
            : NULL;
    if (kept)
        *kept = operation;
    *known = kept;
    return operation;
}

static void follow_op(struct flow *flow, uint32_t number)
{
    const struct vertex *vertex = flow->trace->steps[number].vertex;
    struct flow_step *step = &flow->steps[number];
    struct operation operation = flow_operation(flow, number);
    if (operation.action == ACTION_LOOKUP && !looks_up_table(flow, number, &operation))
        operation.action = takes_data(flow, number, operation.data) || !takes_any_data(flow, number)
                               ? ACTION_PICK
                               : ACTION_OTHER;
    if (is_invariant(flow->trace->links, vertex))
        operation.action = ACTION_KEEP;
    step->action = operation.action;
    step->data = operation.data;
    step->gives_scales = operation.gives_scales;
    step->is_data = gives_data(flow, number, &operation);
    if (step->is_data)
        follow_data(flow, number, &operation);
    else
        follow_fixed(flow, number, &operation);
}

static void follow_step(struct flow *flow, uint32_t number)
{
    enum step_kind kind = flow->trace->steps[number].kind;
    if (kind == STEP_OP) {
        follow_op(flow, number);
    } else if (kind == STEP_CONSTANT || kind == STEP_VARIABLE) {
        follow_leaf(flow, number);
    } else {
        flow->steps[number].is_data = true;
        flow->steps[number].state = kind == STEP_PARAMETER ? number : 0;
    }
    arena_reset(&flow->nodes.scratch);
}

bool flow_find(struct flow *flow, const struct trace *trace, const struct model *model,
               struct error *error)
{
    *flow = (struct flow){.trace = trace, .nodes = node_reader_on(trace->links, error)};
    struct reader *reader = &flow->nodes.reader;
    flow->labels = model_labels(model, error);
    flow->tensors = flow->labels ? model_tensors(model, error) : NULL;
    if (!flow->tensors)
        return false;
    flow->steps = ARENA_NEW(&flow->nodes.arena, struct flow_step, trace->count, error);
    flow->translated =
        ARENA_NEW(&flow->nodes.arena, const struct operation *, trace->links->vertex_count, error);
    struct flow_layer none = {.convention = convention_of(FRAMEWORK_UNKNOWN, LAYER_UNKNOWN)};
    BUFFER_PUSH(&flow->layers, none);
    if (!flow->steps || !flow->translated || !buffer_ok(&flow->layers, error))
        return false;
    find_live_steps(flow);
    for (uint32_t i = 0; i < trace->count && !reader->failed; i++) {
        flow->steps[i].shape = SHAPE_UNKNOWN;
        if (i && flow->steps[i].is_live)
            follow_step(flow, i);
        if (i % 4096 == 0 && !reader->failed)
            reader_require(reader, keep_going(error));
    }
    if (reader->failed || !buffer_ok(&flow->layers, error) || !buffer_ok(&flow->claims, error))
        return false;
    settle_layers(flow);
    carry_purposes_back(flow);
    return true;
}
