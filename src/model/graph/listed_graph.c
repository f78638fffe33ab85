#include "model/graph/listed_graph.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "base/limits.h"
#include "model/graph/nodes.h"

#define MOST_OPS_NAMED 24
#define LONGEST_OP_SHOWN 64

static void release(void *listed)
{
    struct listed_graph *graph = listed;
    buffer_free(&graph->nodes);
    buffer_free(&graph->functions);
    buffer_free(&graph->endpoints);
    buffer_free(&graph->signatures);
}

struct listed_graph *listed_graph_new(struct model *model, const struct source *source,
                                      struct error *error)
{
    struct listed_graph *graph = ARENA_NEW(&model->arena, struct listed_graph, 1, error);
    if (!graph || !arena_defer(&model->arena, release, graph, error))
        return NULL;
    graph->model = model;
    graph->source = source;
    return graph;
}

static size_t function_count(const struct listed_graph *graph)
{
    return BUFFER_COUNT(&graph->functions, struct span);
}

static bool has_room(const struct listed_graph *graph, struct error *error)
{
    if (listed_node_count(graph) + function_count(graph) > LIMIT_ENTRIES)
        return fail_over_limit(error, graph->source->path, LIMIT_ENTRIES, "nodes");
    return keep_going(error);
}

bool listed_graph_add(struct listed_graph *graph, struct listed_node node, struct error *error)
{
    node.body = (uint32_t)function_count(graph);
    BUFFER_PUSH(&graph->nodes, node);
    return buffer_ok(&graph->nodes, error) && has_room(graph, error);
}

bool listed_graph_start_function(struct listed_graph *graph, struct span name, struct error *error)
{
    BUFFER_PUSH(&graph->functions, name);
    return buffer_ok(&graph->functions, error) && has_room(graph, error);
}

void listed_graph_add_endpoints(struct listed_graph *graph, enum side side,
                                const struct signature_tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct endpoint endpoint = {side_name(side), tensors[i].name, SPAN(""), tensors[i].dtype,
                                    tensors[i].shape};
        BUFFER_PUSH(&graph->endpoints, endpoint);
    }
}

/* For structs that begin with a span. Returns how many are left. */
static size_t sort_distinct(void *items, size_t count, size_t size)
{
    sort_items(items, count, size, span_order);
    return drop_repeats(items, count, size, span_order);
}

void listed_graph_add_signature(struct listed_graph *graph, struct signature signature)
{
    signature.method_name = SPAN("");
    for (size_t side = 0; side < 2; side++)
        signature.sides[side].count =
            sort_distinct(signature.sides[side].tensors, signature.sides[side].count,
                          sizeof(struct signature_tensor));
    BUFFER_PUSH(&graph->signatures, signature);
}

static bool scan(const struct meta_graph *meta, struct node_list *list, struct error *error)
{
    const struct listed_graph *graph = meta->own;
    const struct span *functions = BUFFER_ITEMS(&graph->functions, struct span);
    size_t next = 0;
    list->result->source = graph->source;
    list->result->fault = graph->fault;
    for (size_t body = 0; body <= function_count(graph); body++) {
        if (body && !node_list_add_function(list, functions[body - 1], (struct region){0}, error))
            return false;
        for (; next < listed_node_count(graph) && listed_node_at(graph, next)->body == body; next++)
            if (!node_list_add(list, listed_node_at(graph, next)->name,
                               listed_node_at(graph, next)->op, next, 0, error))
                return false;
    }
    return true;
}

static void visit_inputs(const struct meta_graph *meta, const struct graph_node *node,
                         struct reader *reader, input_visitor *visit, void *context)
{
    struct names inputs = listed_node_at(meta->own, node->offset)->inputs;
    for (size_t i = 0; i < inputs.count; i++)
        if (!visit(context, inputs.items[i]))
            return;
}

struct named_endpoint {
    struct span name;
    struct endpoint *endpoint;
};

/* Each gets the op of the node that computes it. */
static bool list_endpoints(const struct meta_graph *meta, struct buffer *out, struct arena *arena,
                           struct error *error)
{
    const struct listed_graph *graph = meta->own;
    size_t count = BUFFER_COUNT(&graph->endpoints, struct endpoint);
    struct named_endpoint *sorted = ARENA_NEW(arena, struct named_endpoint, count, error);
    buffer_add_span(out, buffer_span(&graph->endpoints));
    if (!sorted || !buffer_ok(out, error))
        return false;
    struct endpoint *endpoints = BUFFER_ITEMS(out, struct endpoint);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct named_endpoint){endpoints[i].name, &endpoints[i]};
    sort_items(sorted, count, sizeof *sorted, span_order);
    for (size_t i = 0; i < listed_node_count(graph); i++) {
        const struct listed_node *node = listed_node_at(graph, i);
        for (size_t j = 0; j < node->outputs.count; j++) {
            const struct named_endpoint *found =
                span_search(node->outputs.items[j], sorted, count, sizeof *sorted);
            if (found && found->name.size && !found->endpoint->op.size)
                found->endpoint->op = node->op;
        }
    }
    return true;
}

static const struct tensor_set *list_constants(const struct meta_graph *meta, struct error *error)
{
    return ((const struct listed_graph *)meta->own)->constants;
}

static const struct links *link_on_first_use(const struct meta_graph *meta, struct error *error)
{
    const struct listed_graph *graph = meta->own;
    return memo_get(meta->memo, graph->link, meta, error);
}

#define LISTED_READER                                                                              \
    .scan = scan, .inputs = visit_inputs, .endpoints = list_endpoints, .links = link_on_first_use

bool listed_graph_finish(struct listed_graph *graph, struct error *error)
{
    static const struct graph_reader plain = {LISTED_READER};
    static const struct graph_reader with_constants = {LISTED_READER, .constants = list_constants};
    struct model *model = graph->model;
    struct meta_graph *meta = ARENA_NEW(&model->arena, struct meta_graph, 1, error);
    if (!meta || !buffer_ok(&graph->endpoints, error) || !buffer_ok(&graph->signatures, error))
        return false;
    struct signature *signatures = BUFFER_ITEMS(&graph->signatures, struct signature);
    size_t count = BUFFER_COUNT(&graph->signatures, struct signature);
    *meta = (struct meta_graph){
        .memo = model->memo,
        .reader = graph->constants ? &with_constants : &plain,
        .own = graph,
        .name = SPAN("untagged"),
        .signatures = signatures,
        .signature_count = sort_distinct(signatures, count, sizeof *signatures),
    };
    model->graphs = (struct meta_graphs){graph->source->path, meta, 1};
    return true;
}

bool listed_graph_print_ops(const struct listed_graph *graph, node_test *test, struct buffer *out,
                            struct error *error)
{
    AUTO(buffer_free) struct buffer found = {0};
    for (size_t i = 0; i < listed_node_count(graph); i++)
        if (test(listed_node_at(graph, i)))
            BUFFER_PUSH(&found, listed_node_at(graph, i)->op);
    struct span *ops = BUFFER_ITEMS(&found, struct span);
    size_t count = sort_distinct(ops, BUFFER_COUNT(&found, struct span), sizeof *ops);
    for (size_t i = 0; i < MIN(count, MOST_OPS_NAMED); i++) {
        char shown[LONGEST_OP_SHOWN];
        escape_into(shown, sizeof shown, ops[i], ESCAPE_TERMINAL);
        buffer_printf(out, "%s%s", i ? ", " : "", shown);
    }
    if (count > MOST_OPS_NAMED)
        buffer_printf(out, " and %zu more", count - MOST_OPS_NAMED);
    return buffer_ok(&found, error) && buffer_ok(out, error);
}

bool listed_graph_describe_ops(const struct listed_graph *graph, node_test *test, const char *label,
                               fact_visitor *visit, void *context, struct error *error)
{
    AUTO(buffer_free) struct buffer ops = {0};
    if (!listed_graph_print_ops(graph, test, &ops, error))
        return false;
    if (ops.size)
        visit(context, label, buffer_span(&ops));
    return true;
}

bool listed_graph_report_ops(const struct listed_graph *graph, node_test *test,
                             enum problem_code code, const char *what, const char *advice,
                             struct problems *problems, struct error *error)
{
    AUTO(buffer_free) struct buffer ops = {0};
    const char *path = graph->source->path;
    if (!listed_graph_print_ops(graph, test, &ops, error))
        return false;
    if (ops.size)
        problems_report(problems, SEVERITY_NOTE, code, path, "%s needs %s: %s; %s", path, what,
                        buffer_text(&ops), advice);
    return problems_ok(problems, error);
}
