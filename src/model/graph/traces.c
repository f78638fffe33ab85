#include "model/graph/traces.h"

#include "model/graph/dialect.h"

static size_t port_count(const struct signature *signature, enum side side)
{
    size_t count = 0;
    for (size_t i = 0; i < signature->sides[side].count; i++)
        count += component_count(&signature->sides[side].tensors[i]);
    return count;
}

static struct edge edge_by_number(const struct body *body, enum side side, uint32_t number)
{
    if (number >= (side == SIDE_INPUTS ? body->argument_count : body->result_count))
        return NO_EDGE;
    return (struct edge){.vertex = side == SIDE_INPUTS ? argument_vertex(body, number)
                                                       : result_vertex(body, number)};
}

static struct port *list_ports(const struct links *links, const struct signature *signature,
                               enum side side, struct arena *arena, struct error *error)
{
    struct port *ports = ARENA_NEW(arena, struct port, port_count(signature, side), error);
    struct port *next = ports;
    for (size_t i = 0; ports && i < signature->sides[side].count; i++) {
        const struct signature_tensor *tensor = &signature->sides[side].tensors[i];
        for (size_t n = 0; n < component_count(tensor); n++) {
            struct span name = tensor->has_components ? tensor->components[n] : tensor->name;
            struct edge edge =
                links->dialect->find
                    ? links->dialect->find(links, signature->body, tensor, name)
                    : edge_by_number(&links->bodies[signature->body], side, tensor->number);
            *next++ = (struct port){
                .tensor = name, .edge = edge, .kind = STEP_INPUT, .name = tensor->key};
        }
    }
    return ports;
}

const struct trace *trace_signature(const struct meta_graph *graph,
                                    const struct signature *signature, struct arena *arena,
                                    struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct links *links = graph_links(graph, error);
    if (!links)
        return NULL;
    struct route route = {
        .body = signature->body,
        .feeds = list_ports(links, signature, SIDE_INPUTS, &scratch, error),
        .feed_count = port_count(signature, SIDE_INPUTS),
        .targets = list_ports(links, signature, SIDE_OUTPUTS, &scratch, error),
        .target_count = port_count(signature, SIDE_OUTPUTS),
    };
    return route.feeds && route.targets ? walk(links, route, arena, error) : NULL;
}

static void *build_subjects(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    struct graph_signature *all =
        ARENA_NEW(arena, struct graph_signature, graph->signature_count, error);
    for (size_t i = 0; all && i < graph->signature_count; i++)
        all[i] = (struct graph_signature){.graph = graph, .signature = &graph->signatures[i]};
    return all;
}

const struct graph_signature *graph_signature(const struct meta_graph *graph,
                                              const struct signature *signature,
                                              struct error *error)
{
    const struct graph_signature *all = memo_get(graph->memo, build_subjects, graph, error);
    return all ? &all[signature - graph->signatures] : NULL;
}

static void *build_signature_trace(const void *subject, struct arena *arena, struct error *error)
{
    const struct graph_signature *of = subject;
    return (void *)trace_signature(of->graph, of->signature, arena, error);
}

const struct trace *signature_trace(const struct graph_signature *subject, struct error *error)
{
    return memo_get(subject->graph->memo, build_signature_trace, subject, error);
}

static void *build_guess(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    const struct links *links = graph_links(graph, error);
    struct signature *signature = links ? ARENA_NEW(arena, struct signature, 1, error) : NULL;
    if (!signature)
        return NULL;
    if (graph->signature_count && (!links->dialect->guess_signature || links->graph != graph))
        *signature = graph->signatures[0];
    else if (links->dialect->guess_signature &&
             !links->dialect->guess_signature(links->graph, signature, arena, error))
        return NULL;
    return signature;
}

const struct signature *guessed_signature(const struct meta_graph *graph, struct error *error)
{
    return memo_get(graph->memo, build_guess, graph, error);
}

static void *build_without_leftovers(const void *graph, struct arena *arena, struct error *error)
{
    const struct signature *guess = guessed_signature(graph, error);
    const struct links *links = guess ? graph_links(graph, error) : NULL;
    if (!links)
        return NULL;
    size_t count = guess->sides[SIDE_OUTPUTS].count;
    struct signature *signature = ARENA_NEW(arena, struct signature, 1, error);
    struct signature_tensor *computed = ARENA_NEW(arena, struct signature_tensor, count, error);
    const struct port *ports = list_ports(links, guess, SIDE_OUTPUTS, arena, error);
    if (!signature || !computed || !ports)
        return NULL;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (ports[i].edge.vertex == NO_VERTEX ||
            links->bodies[guess->body].vertices[ports[i].edge.vertex].kind != VERTEX_CONSTANT)
            computed[kept++] = guess->sides[SIDE_OUTPUTS].tensors[i];
    *signature = *guess;
    if (kept) {
        signature->sides[SIDE_OUTPUTS].tensors = computed;
        signature->sides[SIDE_OUTPUTS].count = kept;
    }
    return signature;
}

const struct signature *main_signature(const struct meta_graph *graph, struct error *error)
{
    const struct signature *usual = meta_graph_signature(graph, SPAN("serving_default"));
    if (usual)
        return usual;
    for (size_t i = 0; i < graph->signature_count; i++)
        if (!graph->signatures[i].is_internal)
            return &graph->signatures[i];
    return memo_get(graph->memo, build_without_leftovers, graph, error);
}
