#include "formats/tensorflow/check/check_graph.h"

#include "formats/protobuf/message.h"
#include "formats/tensorflow/check/check_ops.h"
#include "formats/tensorflow/check/check_signatures.h"
#include "formats/tensorflow/check/check_variables.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/nodes.h"
#include "saved_model.pb-c.h"

#include <inttypes.h>

#define MOST_FLAWS_SHOWN 10

/* TensorFlow's graph version goes up by one a day. */
#define VERSIONS_AHEAD 1100

static void graph_check_free(struct graph_check *check)
{
    reader_free(&check->reader);
    arena_free(&check->arena);
}

static void check_version(struct graph_check *check)
{
    struct wire graph = wire_on(&check->reader, tf_graph_of(check->graph)->graph);
    int32_t least =
        (int32_t)wire_find_varint(wire_find(graph, GRAPH_VERSIONS), VERSIONS_MIN_CONSUMER);
    bool is_beyond_all = least > stock_graph_version + VERSIONS_AHEAD;
    if (least > stock_graph_version)
        problems_report(
            check->problems, if_served(check, is_beyond_all ? SEVERITY_ERROR : SEVERITY_WARNING),
            PROBLEM_GRAPH_VERSION, check->path,
            "%s has min_consumer %" PRId32 ", and TensorFlow %s is at %d; %s", check->path, least,
            stock_release, stock_graph_version,
            is_beyond_all ? "no release loads it, so export it again" : "it needs a later release");
}

/* A graph that is too large to follow has not been shown to be at fault, nor to serve. */
static bool absorb(struct graph_check *check, struct error *error)
{
    check->reader.failed = false;
    if (error->code != ERROR_LIMIT || check->is_served)
        return problems_absorb(check->problems, check->path, error);
    problems_report(check->problems, SEVERITY_WARNING, problem_of_error(error->code), check->path,
                    "its signatures were not checked: %s", error->message);
    return true;
}

static bool check_content(struct graph_check *check, struct error *error)
{
    const struct tf_graph *parts = tf_graph_of(check->graph);
    bool is_well_formed =
        parts->whole.source
            ? message_check(wire_on(&check->reader, parts->whole), &tf__meta_graph__descriptor)
            : message_check(wire_on(&check->reader, parts->graph), &tf__graph__descriptor);
    if (!is_well_formed) {
        check->reader.failed = false;
        return check->model->graph_is_damaged ||
               problems_absorb(check->problems, check->path, error);
    }
    check_version(check);
    return ((check->links = graph_links(check->graph, error)) && check_variables(check, error) &&
            check_signatures(check, error)) ||
           absorb(check, error);
}

static bool check_graph(const struct model *model, const struct meta_graph *graph,
                        struct problems *problems, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes(graph, error);
    if (!nodes)
        return error_is_permanent(error); /* it is among the model's problems */
    const char *tags = model->options.tags ? model->options.tags : "serve";
    AUTO(graph_check_free)
    struct graph_check check = {model,
                                graph,
                                nodes,
                                nodes->source->path,
                                problems,
                                .is_served = model->options.will_serve &&
                                             graph == meta_graphs_find(&model->graphs, tags),
                                .reader = reader_on(nodes->source, error)};
    if (!(check.uses = ARENA_NEW(&check.arena, uint8_t, nodes->count, error)) ||
        !(check.targets = ARENA_NEW(&check.arena, struct span, nodes->count, error)) ||
        !(check.is_body_run = ARENA_NEW(&check.arena, bool, nodes->function_count + 1, error)) ||
        (!nodes->fault && !check_content(&check, error)))
        return false;
    check_ops(&check);
    return !check.reader.failed || error_is_permanent(error);
}

static void check_text(const struct model *model, const struct text_flaws *flaws,
                       struct problems *problems)
{
    const char *path = model->graphs.path;
    for (size_t i = 0; i < MIN(flaws->count, MOST_FLAWS_SHOWN); i++)
        problems_report(
            problems, model->options.will_serve ? SEVERITY_ERROR : SEVERITY_NOTE,
            PROBLEM_GRAPH_VERSION, path,
            "%s, line %" PRIu64 ": TensorFlow %s would not parse %s%s; mend that line%s", path,
            flaws->items[i].line, stock_release, flaws->items[i].what, flaws->items[i].name,
            i + 1 == MOST_FLAWS_SHOWN && i + 1 < flaws->count ? ", and others after it" : "");
}

bool check_graphs(const struct model *model, struct problems *problems, struct error *error)
{
    if (model->graphs.count)
        check_text(model, &tf_graph_of(model->graphs.items)->flaws, problems);
    for (size_t i = 0; i < model->graphs.count; i++)
        if (!check_graph(model, &model->graphs.items[i], problems, error))
            return false;
    return true;
}
