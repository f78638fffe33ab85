#include "model/graph/walk.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "model/graph/dialect.h"

enum progress {
    UNSEEN,
    OPEN,
    DONE
};

/* What is known of a vertex within one frame. */
struct slot {
    struct value value;    /* of its first output */
    struct value *outputs; /* one for each data edge, if it hands any of those on */
    struct frame *callee;
    uint16_t level; /* of TF1 loops and branches around its outputs */
    uint8_t progress;
    bool is_fed;
    bool is_recursion;
};

/* One use of a body. */
struct frame {
    const struct body *body;
    struct frame *parent;
    uint32_t caller; /* a vertex of the parent */
    uint32_t depth;  /* of its steps */
    bool is_block;
    struct slot slots[];
};

/* A vertex that waits for those that it needs. */
struct visit {
    struct frame *frame;
    uint32_t vertex;
    uint32_t needs_met;
    uint32_t first_back_edge;
    uint16_t level;
};

struct need {
    struct frame *frame;
    struct edge edge;
    bool is_control;
};

/* From a Merge to its NextIteration, which is followed once the loop's condition has been. */
struct back_edge {
    struct need need;
    struct value merge;
    uint16_t level;
};

struct fed_tensor {
    struct edge edge;
    uint32_t step;
};

/* A failure is left in the reader. */
struct walker {
    struct trace *trace;
    struct arena *arena;
    struct node_reader nodes;
    struct arena scratch;
    struct buffer steps;
    struct buffer visits;
    struct buffer back_edges;
    struct buffer fed;
    bool *was_entered; /* by body */
    uint64_t spent;
};

static struct need need_of(struct frame *frame, uint32_t vertex)
{
    return (struct need){.frame = frame, .edge.vertex = vertex};
}

static void walker_free(struct walker *walker)
{
    node_reader_free(&walker->nodes);
    arena_free(&walker->scratch);
    buffer_free(&walker->steps);
    buffer_free(&walker->visits);
    buffer_free(&walker->back_edges);
    buffer_free(&walker->fed);
}

static bool spend(struct walker *walker, uint64_t amount)
{
    walker->spent += amount;
    return walker->spent <= LIMIT_WALK ||
           reader_over_limit(&walker->nodes.reader, LIMIT_WALK,
                             "nodes and edges once its calls are inlined");
}

static void push(struct walker *walker, struct buffer *items, const void *item, size_t size)
{
    buffer_add(items, item, size);
    if (!walker->nodes.reader.failed)
        reader_require(&walker->nodes.reader, buffer_ok(items, walker->nodes.reader.error));
}

static struct value add_step(struct walker *walker, struct step step)
{
    struct value value = {.step = (uint32_t)BUFFER_COUNT(&walker->steps, struct step)};
    push(walker, &walker->steps, &step, sizeof step);
    return walker->nodes.reader.failed ? (struct value){0} : value;
}

static const struct step *step_of(const struct walker *walker, struct value value)
{
    return &BUFFER_ITEMS(&walker->steps, struct step)[value.step];
}

static struct frame *frame_new(struct walker *walker, const struct body *body, struct frame *parent,
                               uint32_t caller)
{
    size_t count = vertex_count(body);
    if (!spend(walker, count + body->edge_count))
        return NULL;
    struct frame *frame = reader_allocate(&walker->nodes.reader, &walker->scratch, 1,
                                          sizeof *frame + count * sizeof(struct slot));
    if (!frame)
        return NULL;
    *frame = (struct frame){
        .body = body, .parent = parent, .caller = caller, .depth = parent ? parent->depth : 0};
    walker->was_entered[body - walker->trace->links->bodies] = true;
    return frame;
}

static bool is_under_way(struct walker *walker, const struct frame *frame, const struct body *body)
{
    if (!walker->was_entered[body - walker->trace->links->bodies])
        return false;
    for (; frame && spend(walker, 1); frame = frame->parent)
        if (frame->body == body)
            return true;
    return false;
}

/* The frame that a call is inlined as. NULL for a recursion, and for any other vertex. */
static struct frame *callee_of(struct walker *walker, struct frame *frame, uint32_t number)
{
    const struct vertex *vertex = &frame->body->vertices[number];
    struct slot *slot = &frame->slots[number];
    if (vertex->kind != VERTEX_CALL || slot->callee || slot->is_recursion)
        return slot->callee;
    const struct body *body = vertex->blocks->body;
    if (!walker->trace->xla_call && (vertex->needs_xla || body->needs_xla))
        walker->trace->xla_call = vertex->node;
    slot->is_recursion = is_under_way(walker, frame, body);
    if (!slot->is_recursion)
        slot->callee = frame_new(walker, body, frame, number);
    return slot->callee;
}

static int edge_order(const void *a, const void *b)
{
    const struct edge *first = a;
    const struct edge *second = b;
    return first->vertex != second->vertex ? ORDER(first->vertex, second->vertex)
                                           : ORDER(first->index, second->index);
}

/* Leads a need to the vertex that meets it, which for a call's output is a result of the callee.
 * False if there is none to visit: the value is then fed, or nothing. */
static bool follow(struct walker *walker, struct need *need, struct value *value)
{
    struct edge edge = need->edge;
    *value = (struct value){0};
    if (edge.vertex == NO_VERTEX) {
        if (edge.output && !walker->trace->missing.size)
            walker->trace->missing = span_of(edge.output);
        return false;
    }
    if (need->frame->slots[edge.vertex].is_fed) {
        const struct fed_tensor *fed =
            bsearch(&edge, walker->fed.data, BUFFER_COUNT(&walker->fed, struct fed_tensor),
                    sizeof *fed, edge_order);
        if (fed) {
            value->step = fed->step;
            return false;
        }
    }
    struct frame *callee = callee_of(walker, need->frame, edge.vertex);
    if (!callee || need->is_control)
        return true;
    *need = need_of(callee, result_vertex(callee->body, edge.index));
    return edge.index < callee->body->result_count;
}

/* Once the need has been met. */
static struct value value_of(struct walker *walker, struct frame *frame, struct edge edge)
{
    struct need need = {.frame = frame, .edge = edge};
    struct value value;
    if (!follow(walker, &need, &value))
        return value;
    const struct slot *slot = &need.frame->slots[need.edge.vertex];
    const struct vertex *vertex = &need.frame->body->vertices[need.edge.vertex];
    if (slot->progress != DONE)
        return value;
    if (slot->outputs)
        return edge.index < vertex->data_count ? slot->outputs[edge.index] : value;
    bool is_own = vertex->node && vertex->kind != VERTEX_IDENTITY;
    if (!is_own)
        return slot->value;
    return (struct value){.step = slot->value.step, .index = edge.index, .output = edge.output};
}

static bool is_back_edge(const struct body *body, const struct vertex *vertex, uint32_t n)
{
    uint32_t from = vertex->edges[n].vertex;
    return vertex->kind == VERTEX_MERGE && from != NO_VERTEX &&
           body->vertices[from].kind == VERTEX_NEXT_ITERATION;
}

/* Whether a loop's body returns that argument as it got it, as it does with what it captured. */
static bool is_invariant(struct walker *walker, const struct body *body, uint32_t n)
{
    if (n >= body->result_count || n >= body->argument_count)
        return false;
    const struct vertex *vertex = &body->vertices[result_vertex(body, n)];
    while (vertex->data_count == 1 && vertex->edges->vertex != NO_VERTEX && spend(walker, 1) &&
           (vertex->kind == VERTEX_RESULT || vertex->kind == VERTEX_IDENTITY))
        vertex = &body->vertices[vertex->edges->vertex];
    return vertex == &body->vertices[argument_vertex(body, n)];
}

static enum step_kind kind_of_step(const struct vertex *vertex)
{
    switch (vertex->kind) {
    case VERTEX_CONSTANT:
        return STEP_CONSTANT;
    case VERTEX_VARIABLE:
        return STEP_VARIABLE;
    case VERTEX_TABLE:
        return STEP_TABLE;
    case VERTEX_PLACEHOLDER:
        return STEP_PLACEHOLDER;
    case VERTEX_CALL:
        return STEP_RECURSION;
    default:
        return STEP_OP;
    }
}

/* TF1's loops and branches have no functions, so their extent shows only in their ops. */
static void set_level(struct walker *walker, struct visit *visit, struct step *step)
{
    const struct vertex *vertex = step->vertex;
    const struct op_traits *chooser =
        step->input_count == 2 ? step_traits(step_of(walker, step->inputs[1])) : NULL;
    bool is_in_loop = step->input_count < vertex->data_count ||
                      (chooser && chooser->kind == VERTEX_LOOP_CONDITION);
    if (visit->level &&
        (vertex->kind == VERTEX_EXIT || (vertex->kind == VERTEX_MERGE && !is_in_loop)))
        visit->level--;
    step->depth = visit->frame->depth + visit->level;
    if (vertex->kind == VERTEX_ENTER || (vertex->kind == VERTEX_SWITCH && !is_in_loop))
        visit->level++;
}

/* An input that a block gets as it is counts as the block's own, and not as the op's. */
static void add_op(struct walker *walker, struct visit *visit)
{
    struct frame *frame = visit->frame;
    const struct vertex *vertex = &frame->body->vertices[visit->vertex];
    struct slot *slot = &frame->slots[visit->vertex];
    struct value *inputs = reader_allocate(&walker->nodes.reader, walker->arena,
                                           vertex->data_count + 1, sizeof *inputs);
    if (vertex->kind == VERTEX_LOOP)
        slot->outputs = reader_allocate(&walker->nodes.reader, &walker->scratch, vertex->data_count,
                                        sizeof *inputs);
    if (!inputs || walker->nodes.reader.failed)
        return;
    struct step step = {
        .kind = kind_of_step(vertex), .vertex = vertex, .name = SPAN(""), .inputs = inputs};
    uint32_t own = (uint32_t)BUFFER_COUNT(&walker->steps, struct step);
    for (uint32_t i = 0; i < vertex->data_count; i++) {
        struct value input = value_of(walker, frame, vertex->edges[i]);
        bool is_handed_on = vertex->block_count && (vertex->kind == VERTEX_WRAPPER ||
                                                    (vertex->kind == VERTEX_BRANCH && i));
        if (slot->outputs) {
            is_handed_on = is_invariant(walker, vertex->blocks[1].body, i);
            slot->outputs[i] =
                is_handed_on ? input : (struct value){.step = own, .index = step.input_count};
        }
        if (!is_handed_on && !is_back_edge(frame->body, vertex, i))
            inputs[step.input_count++] = input;
    }
    if (vertex->kind == VERTEX_NEXT_ITERATION && slot->value.step)
        inputs[step.input_count++] = slot->value; /* the Merge that it goes back to */
    if (step.kind == STEP_VARIABLE || step.kind == STEP_TABLE) {
        step.name =
            walker->trace->links->dialect->shared_name(&walker->nodes, vertex, walker->arena);
        spend(walker, step.name.size / 32);
    }
    if (vertex->needs_xla && !walker->trace->xla_call)
        walker->trace->xla_call = vertex->node;
    set_level(walker, visit, &step);
    slot->value = add_step(walker, step);
    for (uint32_t i = 0; i < vertex->data_count; i++) {
        struct back_edge back = {
            .need = {.frame = frame, .edge = vertex->edges[i], .is_control = true},
            .merge = slot->value,
            .level = visit->level};
        if (is_back_edge(frame->body, vertex, i))
            push(walker, &walker->back_edges, &back, sizeof back);
    }
}

static struct value block_argument(struct walker *walker, const struct frame *block, uint32_t n)
{
    struct frame *frame = block->parent;
    const struct vertex *vertex = &frame->body->vertices[block->caller];
    const struct slot *slot = &frame->slots[block->caller];
    const struct step *op = step_of(walker, slot->value);
    uint32_t input = n + (vertex->kind == VERTEX_BRANCH);
    uint32_t source = 0;
    if (input < vertex->data_count && slot->outputs) {
        if (slot->outputs[n].step != slot->value.step)
            return slot->outputs[n];
        source = slot->outputs[n].index;
    } else if (input < vertex->data_count &&
               (vertex->kind == VERTEX_BRANCH || vertex->kind == VERTEX_WRAPPER)) {
        return value_of(walker, frame, vertex->edges[input]);
    }
    return add_step(walker, (struct step){.kind = STEP_PARAMETER,
                                          .depth = block->depth,
                                          .name = SPAN(""),
                                          .inputs = op->inputs + source,
                                          .input_count = source < op->input_count});
}

static struct need open_block(struct walker *walker, const struct visit *visit,
                              const struct block *block)
{
    struct need none = need_of(visit->frame, NO_VERTEX);
    if (walker->nodes.reader.failed)
        return none;
    uint32_t depth = step_of(walker, visit->frame->slots[visit->vertex].value)->depth + 1;
    add_step(walker, (struct step){.kind = STEP_BLOCK, .depth = depth, .name = block->label});
    if (is_under_way(walker, visit->frame, block->body)) {
        add_step(walker,
                 (struct step){.kind = STEP_RECURSION, .depth = depth + 1, .name = SPAN("")});
        add_step(walker, (struct step){.kind = STEP_YIELD, .depth = depth + 1, .name = SPAN("")});
        return none;
    }
    struct frame *frame = frame_new(walker, block->body, visit->frame, visit->vertex);
    if (!frame)
        return none;
    frame->is_block = true;
    frame->depth = depth + 1;
    for (uint32_t i = 0; i < block->body->argument_count; i++)
        frame->slots[argument_vertex(block->body, i)] =
            (struct slot){.value = block_argument(walker, frame, i), .progress = DONE};
    frame->slots[before_vertex(block->body)].progress = DONE;
    return need_of(frame, whole_vertex(block->body));
}

static void close_block(struct walker *walker, struct frame *frame)
{
    const struct body *body = frame->body;
    const struct vertex *op = &frame->parent->body->vertices[frame->caller];
    const struct slot *slot = &frame->parent->slots[frame->caller];
    bool is_loop_body = op->kind == VERTEX_LOOP && op->blocks[1].body == body;
    struct value *results =
        reader_allocate(&walker->nodes.reader, walker->arena, body->result_count, sizeof *results);
    struct step step = {
        .kind = STEP_YIELD, .depth = frame->depth, .name = SPAN(""), .inputs = results};
    for (uint32_t i = 0; results && i < body->result_count; i++)
        if (!is_loop_body || i >= op->data_count || slot->outputs[i].step == slot->value.step)
            results[step.input_count++] = frame->slots[result_vertex(body, i)].value;
    add_step(walker, step);
}

/* The latest one, if it was found since `first` and within that level. */
static bool take_back_edge(struct walker *walker, size_t first, uint16_t level, struct need *need)
{
    size_t count = BUFFER_COUNT(&walker->back_edges, struct back_edge);
    if (count <= first)
        return false;
    struct back_edge back = BUFFER_ITEMS(&walker->back_edges, struct back_edge)[count - 1];
    if (back.level < level)
        return false;
    walker->back_edges.size -= sizeof back;
    struct slot *slot = &back.need.frame->slots[back.need.edge.vertex];
    if (slot->progress == UNSEEN)
        slot->value = back.merge;
    *need = back.need;
    return true;
}

/* The n-th need of a vertex that is met in the frame of the caller. */
static bool need_of_caller(const struct visit *visit, uint32_t n, struct need *need)
{
    struct frame *frame = visit->frame;
    const struct vertex *vertex = &frame->body->vertices[visit->vertex];
    if (!frame->parent)
        return false;
    const struct vertex *call = &frame->parent->body->vertices[frame->caller];
    *need = (struct need){.frame = frame->parent, .is_control = vertex->kind == VERTEX_BEFORE};
    if (vertex->kind == VERTEX_OUTER) {
        need->edge = vertex->edges[0];
        return n == 0;
    }
    uint32_t edge =
        need->is_control ? call->data_count + n : visit->vertex - frame->body->node_count;
    if (need->is_control ? edge >= call->edge_count : n || edge >= call->data_count)
        return false;
    need->edge = call->edges[edge];
    return true;
}

/* The n-th need of one result, or of all. What a call waits for comes first, and effects last. */
static bool need_of_results(const struct visit *visit, uint32_t n, struct need *need)
{
    const struct body *body = visit->frame->body;
    const struct vertex *vertex = &body->vertices[visit->vertex];
    uint32_t count = vertex->kind == VERTEX_WHOLE ? body->result_count : vertex->edge_count;
    *need = need_of(visit->frame, n ? effects_vertex(body) : before_vertex(body));
    if (n && n <= count && vertex->edges)
        need->edge = vertex->edges[0];
    else if (n && n <= count)
        need->edge.vertex = result_vertex(body, n - 1);
    return n <= count + 1;
}

/* False once it needs no more. An op's step is added between its inputs and its blocks. */
static bool next_need(struct walker *walker, struct visit *visit, struct need *need)
{
    struct frame *frame = visit->frame;
    const struct vertex *vertex = &frame->body->vertices[visit->vertex];
    uint32_t n = visit->needs_met++;
    if (vertex->kind == VERTEX_RESULT || vertex->kind == VERTEX_WHOLE)
        return need_of_results(visit, n, need);
    if (vertex->kind >= VERTEX_ARGUMENT)
        return need_of_caller(visit, n, need);
    struct frame *callee = frame->slots[visit->vertex].callee;
    if (callee) {
        *need = need_of(callee, whole_vertex(callee->body));
        return n == 0;
    }
    if (n < vertex->edge_count) {
        *need = (struct need){
            .frame = frame, .edge = vertex->edges[n], .is_control = n >= vertex->data_count};
        if (is_back_edge(frame->body, vertex, n))
            need->edge = NO_EDGE;
        return true;
    }
    if (vertex->kind == VERTEX_IDENTITY || vertex->kind == VERTEX_NO_OP)
        return false;
    if (vertex->kind == VERTEX_EXIT && n == vertex->edge_count &&
        take_back_edge(walker, visit->first_back_edge, visit->level, need)) {
        visit->needs_met--;
        return true;
    }
    n -= vertex->edge_count;
    if (n == 0)
        add_op(walker, visit);
    if (n >= vertex->block_count || vertex->kind == VERTEX_CALL)
        return false;
    *need = open_block(walker, visit, &vertex->blocks[n]);
    return true;
}

static void finish(struct walker *walker, const struct visit *visit)
{
    struct frame *frame = visit->frame;
    const struct vertex *vertex = &frame->body->vertices[visit->vertex];
    struct slot *slot = &frame->slots[visit->vertex];
    struct need need;
    if (vertex->kind == VERTEX_IDENTITY && vertex->data_count > 1) {
        slot->outputs = reader_allocate(&walker->nodes.reader, &walker->scratch, vertex->data_count,
                                        sizeof slot->value);
        for (uint32_t i = 0; slot->outputs && i < vertex->data_count; i++)
            slot->outputs[i] = value_of(walker, frame, vertex->edges[i]);
    } else if (vertex->kind == VERTEX_IDENTITY || vertex->kind == VERTEX_RESULT) {
        if (vertex->data_count)
            slot->value = value_of(walker, frame, vertex->edges[0]);
    } else if ((vertex->kind == VERTEX_ARGUMENT || vertex->kind == VERTEX_OUTER) &&
               need_of_caller(visit, 0, &need)) {
        slot->value = value_of(walker, need.frame, need.edge);
    }
    slot->level = visit->level;
    slot->progress = DONE;
    if (vertex->kind == VERTEX_WHOLE && frame->is_block) {
        close_block(walker, frame);
        slot->level = 0;
    }
}

static struct visit *latest_visit(const struct walker *walker)
{
    size_t count = BUFFER_COUNT(&walker->visits, struct visit);
    return count ? &BUFFER_ITEMS(&walker->visits, struct visit)[count - 1] : NULL;
}

static void raise_level(struct walker *walker, const struct slot *needed)
{
    struct visit *visit = latest_visit(walker);
    if (visit)
        visit->level = MAX(visit->level, needed->level);
}

static void begin(struct walker *walker, struct need need)
{
    struct value fed;
    if (!follow(walker, &need, &fed) || walker->nodes.reader.failed)
        return;
    struct slot *slot = &need.frame->slots[need.edge.vertex];
    const struct graph_node *node = need.frame->body->vertices[need.edge.vertex].node;
    if (slot->progress == UNSEEN) {
        struct visit visit = {.frame = need.frame,
                              .vertex = need.edge.vertex,
                              .first_back_edge =
                                  (uint32_t)BUFFER_COUNT(&walker->back_edges, struct back_edge)};
        slot->progress = OPEN;
        push(walker, &walker->visits, &visit, sizeof visit);
    } else if (slot->progress == DONE) {
        raise_level(walker, slot);
    } else if (!walker->trace->cycle.size) {
        walker->trace->cycle = node ? node->name : SPAN("a call");
    }
}

static void meet(struct walker *walker, struct need need)
{
    struct reader *reader = &walker->nodes.reader;
    begin(walker, need);
    for (size_t turn = 1; !reader->failed; turn++) {
        struct visit *visit = latest_visit(walker);
        if (visit ? next_need(walker, visit, &need) : take_back_edge(walker, 0, 0, &need)) {
            begin(walker, need);
        } else if (visit) {
            finish(walker, visit);
            walker->visits.size -= sizeof *visit;
            raise_level(walker, &visit->frame->slots[visit->vertex]);
        } else {
            return;
        }
        if (turn % 65536 == 0 && !reader->failed)
            reader_require(reader, keep_going(reader->error));
    }
}

static void note_if_missing(struct walker *walker, const struct port *port)
{
    if (port->edge.vertex == NO_VERTEX && !walker->trace->missing.size)
        walker->trace->missing = port->tensor;
}

static void add_feeds(struct walker *walker, struct frame *frame, struct route route)
{
    for (size_t i = 0; i < route.feed_count; i++) {
        const struct port *feed = &route.feeds[i];
        bool exists = feed->edge.vertex != NO_VERTEX;
        struct step step = {.kind = feed->kind,
                            .vertex = exists ? &frame->body->vertices[feed->edge.vertex] : NULL,
                            .name = feed->name};
        struct fed_tensor fed = {.edge = feed->edge, .step = add_step(walker, step).step};
        note_if_missing(walker, feed);
        if (exists) {
            push(walker, &walker->fed, &fed, sizeof fed);
            frame->slots[fed.edge.vertex].is_fed = true;
        }
    }
    sort_items(walker->fed.data, BUFFER_COUNT(&walker->fed, struct fed_tensor),
               sizeof(struct fed_tensor), edge_order);
}

static struct value reach(struct walker *walker, struct frame *frame, const struct port *target)
{
    struct need need = {.frame = frame, .edge = target->edge};
    note_if_missing(walker, target);
    meet(walker, need);
    /* A target that names a node, and none of its outputs, has that node run whole. */
    need.is_control = true;
    if (!span_contains(target->tensor, ":"))
        meet(walker, need);
    return value_of(walker, frame, target->edge);
}

const struct trace *walk(const struct links *links, struct route route, struct arena *arena,
                         struct error *error)
{
    struct trace *trace = ARENA_NEW(arena, struct trace, 1, error);
    if (!trace)
        return NULL;
    AUTO(walker_free)
    struct walker walker = {.trace = trace, .arena = arena, .nodes = node_reader_on(links, error)};
    struct reader *reader = &walker.nodes.reader;
    struct value *results = reader_allocate(reader, arena, route.target_count, sizeof *results);
    *trace = (struct trace){.links = links,
                            .results = results,
                            .result_count = route.target_count,
                            .missing = SPAN(""),
                            .cycle = SPAN("")};
    walker.was_entered =
        reader_allocate(reader, &walker.scratch, links->nodes->function_count + 1, 1);
    if (reader->failed)
        return NULL;
    struct frame *frame = frame_new(&walker, &links->bodies[route.body], NULL, 0);
    if (!frame)
        return NULL;
    add_step(&walker, (struct step){.kind = STEP_NOTHING, .name = SPAN("")});
    add_feeds(&walker, frame, route);
    for (size_t i = 0; i < route.target_count && !reader->failed; i++)
        results[i] = reach(&walker, frame, &route.targets[i]);
    meet(&walker, need_of(frame, effects_vertex(frame->body)));
    if (reader->failed)
        return NULL;
    trace->count = BUFFER_COUNT(&walker.steps, struct step);
    trace->steps = arena_adopt(arena, &walker.steps, error);
    return trace->steps ? trace : NULL;
}

bool step_has_effect(const struct step *step)
{
    if (step->kind != STEP_OP)
        return step->kind == STEP_RECURSION;
    const struct vertex *vertex = step->vertex;
    return vertex->traits->has_effect || vertex->block_count || vertex->kind == VERTEX_SWITCH ||
           vertex->kind == VERTEX_NEXT_ITERATION;
}
