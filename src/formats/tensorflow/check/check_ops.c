#include "formats/tensorflow/check/check_ops.h"

#include "base/escape.h"
#include "formats/tensorflow/check/name_list.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/constants.h"
#include "formats/tensorflow/meaning/literal.h"

#include <inttypes.h>

#define MOST_OPS_NOTED 200
#define LONGEST_TARGET 1000

/* What the registry no longer has. */
static const struct stock_op retired_rpc = {.access = ACCESS_NETWORK, .target_input = 1};

static const struct stock_op *access_of(struct span op)
{
    return span_is(op, "Rpc") || span_is(op, "TryRpc") ? &retired_rpc : stock_op(op);
}

static struct span keep_target(struct graph_check *check, struct wire target)
{
    target.end = MIN(target.end, target.at + LONGEST_TARGET);
    return wire_keep_name(target, &check->arena);
}

static struct span first_string(struct graph_check *check, const struct graph_node *constant)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct literal literal;
    if (!literal_open(&literal, constant_value(constant, &check->reader), &scratch))
        return SPAN("");
    return keep_target(check, literal_string(&literal, 0, &check->reader));
}

void note_uses(struct graph_check *check, const struct trace *trace, enum node_use use)
{
    for (const struct step *step = trace->steps; step < trace->steps + trace->count; step++) {
        if (step->kind != STEP_OP)
            continue;
        const struct graph_node *node = step->vertex->node;
        const struct stock_op *op = stock_of(step->vertex);
        size_t number = (size_t)(node - check->nodes->nodes);
        check->uses[number] = MAX(check->uses[number], use);
        check->is_body_run[node->body] = true;
        if (!op || !op->target_input || check->targets[number].size)
            continue;
        const struct step *target = step_input(trace, step, op->target_input - 1);
        if (span_is(step_op(target), "Reshape"))
            target = step_input(trace, target, 0);
        if (target->kind == STEP_CONSTANT)
            check->targets[number] = first_string(check, target->vertex->node);
        else if (target->kind == STEP_ASSET)
            check->targets[number] = target->name;
    }
}

/* For a node that no walk has met: a constant beside it. */
static struct span target_nearby(struct graph_check *check, const struct graph_node *node,
                                 uint32_t input)
{
    const struct body *body = &check->links->bodies[node->body];
    const struct vertex *vertex = &body->vertices[node - body->vertices->node];
    for (int hops = 0; hops < 8 && input < vertex->data_count; hops++, input = 0) {
        if (vertex->edges[input].vertex >= body->node_count)
            break;
        vertex = &body->vertices[vertex->edges[input].vertex];
        if (vertex->kind == VERTEX_CONSTANT)
            return first_string(check, vertex->node);
        if (vertex->kind != VERTEX_IDENTITY && !span_is(vertex->node->op->name, "Reshape"))
            break;
    }
    return SPAN("");
}

/* Empty unless it is a constant. */
static struct span target_of(struct graph_check *check, const struct graph_node *node,
                             const struct stock_op *op)
{
    size_t number = (size_t)(node - check->nodes->nodes);
    if (op->target_attribute) {
        struct wire value = node_attribute(node, op->target_attribute, &check->reader);
        struct wire list = wire_find(value, ATTR_LIST);
        return keep_target(check, wire_find(wire_size(list) ? list : value, ATTR_STRING));
    }
    if (check->targets[number].size)
        return check->targets[number];
    return op->target_input && check->links && !check->uses[number]
               ? target_nearby(check, node, op->target_input - 1)
               : SPAN("");
}

/* Every model has these in its saver, and in the initializers of a warm start. */
static bool is_part_of_saver(const struct graph_check *check, const struct graph_node *node)
{
    size_t number = (size_t)(node - check->nodes->nodes);
    if (check->uses[number])
        return check->uses[number] == USE_RESTORE && !check->targets[number].size &&
               span_starts_with(node->op->name, "Restore");
    struct span function = node_function(check->nodes, node);
    if (node->body)
        return span_contains(function, "_traced_restore") ||
               span_contains(function, "_traced_save");
    return span_contains(node->name, "save") || span_contains(node->name, "nitializer");
}

enum concern {
    CONCERN_NONE,
    CONCERN_PYTHON,
    CONCERN_FILE,
    CONCERN_NETWORK,
    CONCERN_GPU,
    CONCERN_UNKNOWN,
};

static enum concern concern_of(struct graph_check *check, const struct graph_node *node,
                               struct span *target)
{
    const struct stock_op *op = access_of(node->op->name);
    *target = SPAN("");
    if (span_contains(node->op->name, "PyFunc"))
        return CONCERN_PYTHON;
    /* Keras 2 keeps one in a function that runs only where there is a GPU. */
    if (span_starts_with(node->op->name, "CudnnRNN"))
        return !node->body || check->uses[node - check->nodes->nodes] ? CONCERN_GPU : CONCERN_NONE;
    if (!op || !op->access || (op->access == ACCESS_CHECKPOINT && is_part_of_saver(check, node)))
        return CONCERN_NONE;
    *target = target_of(check, node, op);
    bool is_url = span_starts_with(*target, "file://");
    if (op->access == ACCESS_FILE_IF_NAMED &&
        (span_is(node->op->name, "PrintV2") ? !is_url : !target->size))
        return CONCERN_NONE;
    bool is_remote = span_contains(*target, "://") && !is_url && !span_starts_with(*target, "ram:");
    return op->access == ACCESS_NETWORK || is_remote ? CONCERN_NETWORK : CONCERN_FILE;
}

/* One op, with one concern. */
struct notable_op {
    enum concern concern;
    const struct graph_node *first; /* of those that are run, if any is */
    bool is_run;
    struct name_list targets;
};

struct notable_ops {
    struct notable_op items[MOST_OPS_NOTED];
    size_t count;
};

static void add_notable(struct notable_ops *all, const struct graph_check *check,
                        enum concern concern, const struct graph_node *node, struct span target)
{
    struct notable_op *op = all->items;
    bool is_run = check->uses[node - check->nodes->nodes];
    while (op < all->items + all->count && (op->concern != concern || op->first->op != node->op))
        op++;
    if (op == all->items + all->count) {
        /* Custom ops can be any number, and must not crowd out the others. */
        if (all->count >= (concern == CONCERN_UNKNOWN ? MOST_OPS_NOTED / 4 : MOST_OPS_NOTED))
            return;
        all->items[all->count++] = (struct notable_op){concern, node};
    }
    if (is_run && !op->is_run)
        op->first = node;
    op->is_run |= is_run;
    if (target.size)
        name_list_add(&op->targets, target);
}

static void report_notable(const struct graph_check *check, const struct notable_op *op)
{
    const struct graph_node *node = op->first;
    const char *path = check->path;
    struct shown name = show(node->op->name);
    const char *package = package_of_op(node->op->name);
    struct error place;
    error_set(&place, ERROR_NONE, "first at %s%s%s, %" PRIu64 " in all", show(node->name).text,
              node->body ? " in function " : "", show(node_function(check->nodes, node)).text,
              node->op->count);
    enum severity of_python = op->is_run   ? SEVERITY_ERROR
                              : node->body ? SEVERITY_NOTE
                                           : SEVERITY_WARNING;
    if (op->concern == CONCERN_PYTHON)
        problems_report(check->problems, if_served(check, of_python), PROBLEM_PYTHON_OP, path,
                        "%s: %s runs Python (%s); it works only in the process that built the "
                        "graph, %s",
                        path, name.text, place.message,
                        op->is_run   ? "and not in TF Serving; write it with TensorFlow's ops"
                        : node->body ? "but no signature needs it"
                                     : "and although no signature needs it, a server that lacks "
                                       "the op may refuse the graph");
    else if (op->concern == CONCERN_GPU)
        problems_report(check->problems, if_served(check, SEVERITY_WARNING), PROBLEM_PINNED_DEVICE,
                        path,
                        "%s: %s runs only on a GPU (%s); to serve without one, export the model "
                        "where no GPU is visible",
                        path, name.text, place.message);
    else if (op->concern == CONCERN_UNKNOWN)
        problems_report(check->problems, if_served(check, SEVERITY_WARNING), PROBLEM_UNKNOWN_OP,
                        path,
                        "%s: %s is not an op of TensorFlow %s (%s); %s%s, which whatever loads "
                        "the model must have",
                        path, name.text, stock_release, place.message,
                        package ? "it comes from " : "it needs its own library or a later release",
                        package ? package : "");
    else
        problems_report(check->problems, SEVERITY_NOTE,
                        op->concern == CONCERN_FILE ? PROBLEM_FILE_OP : PROBLEM_NETWORK_OP, path,
                        "%s: %s %s%s%s (%s); see %s before you load a stranger's model", path,
                        name.text,
                        op->concern == CONCERN_FILE ? "touches files" : "uses the network",
                        op->targets.count ? ": " : "", name_list_text(&op->targets).text,
                        place.message, op->targets.count ? "why" : "which");
}

static bool is_pinned(struct span device)
{
    static const char *const kinds[] = {"GPU", "gpu", "TPU"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (span_contains(device, kinds[i]))
            return true;
    return span_contains(device, "job:") && !span_contains(device, "job:localhost");
}

/* The whole main graph is placed on loading, but a function only when it is called. */
static void check_devices(struct graph_check *check)
{
    struct name_list devices = {0};
    size_t count = 0;
    for (size_t i = 0; i < check->nodes->count; i++) {
        const struct graph_node *node = &check->nodes->nodes[i];
        if (node->body && !check->is_body_run[node->body])
            continue;
        struct wire device = wire_find(node_message(node, &check->reader), NODE_DEVICE);
        if (!is_pinned(wire_name(device)))
            continue;
        count++;
        if (!devices.has_more)
            name_list_add(&devices, keep_target(check, device));
    }
    if (count)
        problems_report(
            check->problems, if_served(check, SEVERITY_WARNING), PROBLEM_PINNED_DEVICE, check->path,
            "%s: %zu node%s pinned to %s; where there is no such device it loads only "
            "with allow_soft_placement, so export it with its devices cleared",
            check->path, count, count == 1 ? " is" : "s are", name_list_text(&devices).text);
}

void check_ops(struct graph_check *check)
{
    struct notable_ops all = {.count = 0};
    for (size_t i = 0; i < check->nodes->count && !check->reader.failed; i++) {
        const struct graph_node *node = &check->nodes->nodes[i];
        struct span target;
        enum concern concern = concern_of(check, node, &target);
        if (concern)
            add_notable(&all, check, concern, node, target);
        if (check->links && !stock_op(node->op->name) &&
            !links_function(check->links, node->op->name))
            add_notable(&all, check, CONCERN_UNKNOWN, node, SPAN(""));
    }
    for (size_t i = 0; i < all.count; i++)
        report_notable(check, &all.items[i]);
    check_devices(check);
}
