#include "formats/tensorflow/graph/walk.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/nodes.h"

/* TF2 gives this name to each resource that shares with none. */
#define ANONYMOUS_RESOURCE "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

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
    struct reader reader;
    struct arena scratch;
    struct buffer steps;
    struct buffer visits;
    struct buffer back_edges;
    struct buffer fed;
    bool *was_entered; /* by body */
    uint64_t spent;
};

static void walker_free(struct walker *walker)
{
    reader_free(&walker->reader);
    arena_free(&walker->scratch);
    buffer_free(&walker->steps);
    buffer_free(&walker->visits);
    buffer_free(&walker->back_edges);
    buffer_free(&walker->fed);
}

static bool spend(struct walker *walker, uint64_t amount)
{
    return (walker->spent += amount) <= LIMIT_WALK ||
           reader_over_limit(&walker->reader, LIMIT_WALK,
                             "nodes and edges once its calls are inlined");
}

static void push(struct walker *walker, struct buffer *items, const void *item, size_t size)
{
    buffer_add(items, item, size);
    if (!walker->reader.failed)
        reader_require(&walker->reader, buffer_ok(items, walker->reader.error));
}

static struct value add_step(struct walker *walker, struct step step)
{
    struct value value = {(uint32_t)BUFFER_COUNT(&walker->steps, struct step)};
    push(walker, &walker->steps, &step, sizeof step);
    return walker->reader.failed ? (struct value){0} : value;
}

static const struct step *step_of(const struct walker *walker, struct value value)
{
    return &BUFFER_ITEMS(&walker->steps, struct step)[value.step];
}

static struct frame *frame_new(struct walker *walker, const struct body *body, struct frame *parent,
                               uint32_t caller)
{
    size_t count = vertex_count(body);
    struct frame *frame = spend(walker, count + body->edge_count)
                              ? reader_allocate(&walker->reader, &walker->scratch, 1,
                                                sizeof *frame + count * sizeof(struct slot))
                              : NULL;
    if (frame)
        *frame = (struct frame){body, parent, caller, parent ? parent->depth : 0};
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
    *need = (struct need){callee, {result_vertex(callee->body, edge.index)}};
    return edge.index < callee->body->result_count;
}

/* Once the need has been met. */
static struct value value_of(struct walker *walker, struct frame *frame, struct edge edge)
{
    struct need need = {frame, edge};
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
    return is_own ? (struct value){slot->value.step, edge.index, edge.output} : slot->value;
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
    return vertex == &body->vertices[body->node_count + n];
}

/* Nodes that give the same name share the variable or the table. */
static struct span resource_name(struct walker *walker, const struct graph_node *node)
{
    struct span name =
        wire_keep_name(wire_find(node_attribute(node, "shared_name", &walker->reader), ATTR_STRING),
                       walker->arena);
    spend(walker, name.size / 32);
    return name.size && !span_is(name, ANONYMOUS_RESOURCE) ? name : node->name;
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
    bool is_in_loop =
        step->input_count < vertex->data_count ||
        (step->input_count == 2 && span_is(step_op(step_of(walker, step->inputs[1])), "LoopCond"));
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
    struct value *inputs =
        reader_allocate(&walker->reader, walker->arena, vertex->data_count + 1, sizeof *inputs);
    if (vertex->kind == VERTEX_LOOP)
        slot->outputs =
            reader_allocate(&walker->reader, &walker->scratch, vertex->data_count, sizeof *inputs);
    if (!inputs || walker->reader.failed)
        return;
    struct step step = {kind_of_step(vertex), .vertex = vertex, .name = SPAN(""), .inputs = inputs};
    uint32_t own = (uint32_t)BUFFER_COUNT(&walker->steps, struct step);
    for (uint32_t i = 0; i < vertex->data_count; i++) {
        struct value input = value_of(walker, frame, vertex->edges[i]);
        bool is_handed_on = vertex->block_count && (vertex->kind == VERTEX_WRAPPER ||
                                                    (vertex->kind == VERTEX_BRANCH && i));
        if (slot->outputs) {
            is_handed_on = is_invariant(walker, vertex->blocks[1].body, i);
            slot->outputs[i] = is_handed_on ? input : (struct value){own, step.input_count};
        }
        if (!is_handed_on && !is_back_edge(frame->body, vertex, i))
            inputs[step.input_count++] = input;
    }
    if (vertex->kind == VERTEX_NEXT_ITERATION && slot->value.step)
        inputs[step.input_count++] = slot->value; /* the Merge that it goes back to */
    if (step.kind == STEP_VARIABLE || step.kind == STEP_TABLE)
        step.name = resource_name(walker, vertex->node);
    if (vertex->needs_xla && !walker->trace->xla_call)
        walker->trace->xla_call = vertex->node;
    set_level(walker, visit, &step);
    slot->value = add_step(walker, step);
    for (uint32_t i = 0; i < vertex->data_count; i++) {
        struct back_edge back = {{frame, vertex->edges[i], true}, slot->value, visit->level};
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
    return add_step(walker, (struct step){STEP_PARAMETER, block->depth, .name = SPAN(""),
                                          .inputs = op->inputs + source,
                                          .input_count = source < op->input_count});
}

static struct need open_block(struct walker *walker, const struct visit *visit,
                              const struct block *block)
{
    struct need none = {visit->frame, {NO_VERTEX}};
    if (walker->reader.failed)
        return none;
    uint32_t depth = step_of(walker, visit->frame->slots[visit->vertex].value)->depth + 1;
    add_step(walker, (struct step){STEP_BLOCK, depth, .name = block->label});
    if (is_under_way(walker, visit->frame, block->body)) {
        add_step(walker, (struct step){STEP_RECURSION, depth + 1, .name = SPAN("")});
        add_step(walker, (struct step){STEP_YIELD, depth + 1, .name = SPAN("")});
        return none;
    }
    struct frame *frame = frame_new(walker, block->body, visit->frame, visit->vertex);
    if (!frame)
        return none;
    frame->is_block = true;
    frame->depth = depth + 1;
    for (uint32_t i = 0; i < block->body->argument_count; i++)
        frame->slots[block->body->node_count + i] =
            (struct slot){block_argument(walker, frame, i), .progress = DONE};
    frame->slots[before_vertex(block->body)].progress = DONE;
    return (struct need){frame, {whole_vertex(block->body)}};
}

static void close_block(struct walker *walker, struct frame *frame)
{
    const struct body *body = frame->body;
    const struct vertex *op = &frame->parent->body->vertices[frame->caller];
    const struct slot *slot = &frame->parent->slots[frame->caller];
    bool is_loop_body = op->kind == VERTEX_LOOP && op->blocks[1].body == body;
    struct value *results =
        reader_allocate(&walker->reader, walker->arena, body->result_count, sizeof *results);
    struct step step = {STEP_YIELD, frame->depth, .name = SPAN(""), .inputs = results};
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

/* For the vertices of a function that are no nodes. */
static bool need_of_part(const struct visit *visit, uint32_t n, struct need *need)
{
    struct frame *frame = visit->frame;
    const struct body *body = frame->body;
    const struct vertex *vertex = &body->vertices[visit->vertex];
    const struct vertex *call = &frame->parent->body->vertices[frame->caller];
    if (vertex->kind == VERTEX_ARGUMENT || vertex->kind == VERTEX_BEFORE) {
        bool is_control = vertex->kind == VERTEX_BEFORE;
        uint32_t edge = is_control ? call->data_count + n : visit->vertex - body->node_count;
        if (is_control ? edge >= call->edge_count : n || edge >= call->data_count)
            return false;
        *need = (struct need){frame->parent, call->edges[edge], is_control};
        return true;
    }
    uint32_t count = vertex->kind == VERTEX_WHOLE ? body->result_count : vertex->edge_count;
    *need = (struct need){frame, {n ? effects_vertex(body) : before_vertex(body)}};
    if (n && n <= count)
        need->edge = vertex->edges ? vertex->edges[0] : (struct edge){result_vertex(body, n - 1)};
    return n <= count + 1;
}

/* False once it needs no more. An op's step is added between its inputs and its blocks. */
static bool next_need(struct walker *walker, struct visit *visit, struct need *need)
{
    struct frame *frame = visit->frame;
    const struct vertex *vertex = &frame->body->vertices[visit->vertex];
    uint32_t n = visit->needs_met++;
    if (vertex->kind >= VERTEX_ARGUMENT)
        return need_of_part(visit, n, need);
    struct frame *callee = frame->slots[visit->vertex].callee;
    if (callee) {
        *need = (struct need){callee, {whole_vertex(callee->body)}};
        return n == 0;
    }
    if (n < vertex->edge_count) {
        *need = (struct need){frame, vertex->edges[n], n >= vertex->data_count};
        if (is_back_edge(frame->body, vertex, n))
            need->edge = (struct edge){NO_VERTEX};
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
        slot->outputs = reader_allocate(&walker->reader, &walker->scratch, vertex->data_count,
                                        sizeof slot->value);
        for (uint32_t i = 0; slot->outputs && i < vertex->data_count; i++)
            slot->outputs[i] = value_of(walker, frame, vertex->edges[i]);
    } else if (vertex->kind == VERTEX_IDENTITY || vertex->kind == VERTEX_RESULT) {
        if (vertex->data_count)
            slot->value = value_of(walker, frame, vertex->edges[0]);
    } else if (vertex->kind == VERTEX_ARGUMENT && need_of_part(visit, 0, &need)) {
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
    if (!follow(walker, &need, &fed) || walker->reader.failed)
        return;
    struct slot *slot = &need.frame->slots[need.edge.vertex];
    const struct graph_node *node = need.frame->body->vertices[need.edge.vertex].node;
    if (slot->progress == UNSEEN) {
        struct visit visit = {need.frame, need.edge.vertex,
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
    struct reader *reader = &walker->reader;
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

static struct edge find_tensor(struct walker *walker, struct span name)
{
    struct edge edge = links_find(walker->trace->links, name);
    if (edge.vertex == NO_VERTEX && !walker->trace->missing.size)
        walker->trace->missing = name;
    return edge;
}

static void add_feeds(struct walker *walker, struct frame *frame, struct route route)
{
    for (size_t i = 0; i < route.feed_count; i++) {
        const struct feed *feed = &route.feeds[i];
        struct fed_tensor fed = {find_tensor(walker, feed->tensor)};
        bool exists = fed.edge.vertex != NO_VERTEX;
        const struct vertex *vertex = exists ? &frame->body->vertices[fed.edge.vertex] : NULL;
        fed.step = add_step(walker, (struct step){feed->kind, 0, vertex, feed->name}).step;
        if (exists) {
            push(walker, &walker->fed, &fed, sizeof fed);
            frame->slots[fed.edge.vertex].is_fed = true;
        }
    }
    sort_items(walker->fed.data, BUFFER_COUNT(&walker->fed, struct fed_tensor),
               sizeof(struct fed_tensor), edge_order);
}

const struct trace *walk(const struct links *links, struct route route, struct arena *arena,
                         struct error *error)
{
    struct trace *trace = ARENA_NEW(arena, struct trace, 1, error);
    if (!trace)
        return NULL;
    AUTO(walker_free) struct walker walker = {trace, arena, reader_on(links->nodes->source, error)};
    struct value *results =
        reader_allocate(&walker.reader, arena, route.target_count, sizeof *results);
    *trace = (struct trace){links, .results = results, .result_count = route.target_count,
                            .missing = SPAN(""), .cycle = SPAN("")};
    walker.was_entered =
        reader_allocate(&walker.reader, &walker.scratch, links->nodes->function_count + 1, 1);
    struct frame *frame = walker.was_entered ? frame_new(&walker, links->bodies, NULL, 0) : NULL;
    if (!results || !frame)
        return NULL;
    add_step(&walker, (struct step){STEP_NOTHING, .name = SPAN("")});
    add_feeds(&walker, frame, route);
    for (size_t i = 0; i < route.target_count && !walker.reader.failed; i++) {
        struct edge edge = find_tensor(&walker, route.targets[i]);
        meet(&walker, (struct need){frame, edge});
        /* A node is run whole, even if it has no output. */
        if (!span_contains(route.targets[i], ":"))
            meet(&walker, (struct need){frame, edge, true});
        results[i] = value_of(&walker, frame, edge);
    }
    trace->count = BUFFER_COUNT(&walker.steps, struct step);
    trace->steps = walker.reader.failed ? NULL : arena_adopt(arena, &walker.steps, error);
    return trace->steps ? trace : NULL;
}
