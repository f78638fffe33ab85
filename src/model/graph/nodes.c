#include "model/graph/nodes.h"

#include <search.h>

static void node_list_free(struct node_list *list)
{
    buffer_free(&list->nodes);
    buffer_free(&list->functions);
    buffer_free(&list->ops);
    tdestroy(list->op_tree, leave_item);
}

static struct graph_op *find_op(struct node_list *list, struct span name, struct error *error)
{
    struct graph_op *const *known = tfind(&name, &list->op_tree, span_order);
    if (known)
        return *known;
    struct graph_op *op = ARENA_NEW(list->arena, struct graph_op, 1, error);
    if (!op || !arena_keep(list->arena, &name, error))
        return NULL;
    op->name = name;
    op->number = (uint32_t)BUFFER_COUNT(&list->ops, struct graph_op *);
    list->budget.bytes += name.size;
    buffer_add(&list->ops, &op, sizeof(struct graph_op *));
    return tsearch(op, &list->op_tree, span_order) || fail_memory(error) ? op : NULL;
}

static bool keep_name(struct node_list *list, struct span *name, struct error *error)
{
    return name_budget_spend(&list->budget, *name, list->result->source->path, error) &&
           arena_keep(list->arena, name, error);
}

bool node_list_add(struct node_list *list, struct span name, struct span op_name, uint64_t offset,
                   uint32_t size, struct error *error)
{
    struct graph_op *op = keep_name(list, &name, error) ? find_op(list, op_name, error) : NULL;
    if (!op)
        return false;
    uint32_t body = (uint32_t)BUFFER_COUNT(&list->functions, struct graph_function);
    struct graph_node node = {name, op, offset, size, body};
    op->count++;
    list->result->main_count += !body;
    BUFFER_PUSH(&list->nodes, node);
    return buffer_ok(&list->nodes, error);
}

bool node_list_add_function(struct node_list *list, struct span name, struct region signature,
                            struct error *error)
{
    struct graph_function function = {name, signature};
    if (!keep_name(list, &function.name, error))
        return false;
    BUFFER_PUSH(&list->functions, function);
    return buffer_ok(&list->functions, error);
}

static int op_order(const void *a, const void *b)
{
    return span_order(*(const struct graph_op *const *)a, *(const struct graph_op *const *)b);
}

static void *build_nodes(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    struct graph_nodes *nodes = ARENA_NEW(arena, struct graph_nodes, 1, error);
    AUTO(node_list_free) struct node_list list = {nodes, arena};
    if (!nodes || !graph->reader->scan(graph, &list, error))
        return NULL;
    nodes->count = BUFFER_COUNT(&list.nodes, struct graph_node);
    nodes->function_count = BUFFER_COUNT(&list.functions, struct graph_function);
    nodes->op_count = BUFFER_COUNT(&list.ops, struct graph_op *);
    sort_items(list.ops.data, nodes->op_count, sizeof(struct graph_op *), op_order);
    bool kept = (nodes->nodes = arena_adopt(arena, &list.nodes, error)) &&
                (nodes->functions = arena_adopt(arena, &list.functions, error)) &&
                (nodes->ops = arena_adopt(arena, &list.ops, error));
    return kept ? nodes : NULL;
}

const struct graph_nodes *graph_nodes(const struct meta_graph *graph, struct error *error)
{
    return memo_get(graph->memo, build_nodes, graph, error);
}

const struct graph_nodes *graph_nodes_whole(const struct meta_graph *graph, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes(graph, error);
    return nodes && (!nodes->fault || fail_with(error, nodes->fault)) ? nodes : NULL;
}
