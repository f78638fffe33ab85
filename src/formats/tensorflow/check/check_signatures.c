#include "formats/tensorflow/check/check_signatures.h"

#include "base/escape.h"
#include "formats/tensorflow/check/check_ops.h"
#include "formats/tensorflow/check/name_list.h"
#include "model/graph/resources.h"
#include "serving/rest.h"

/* What is run after restoring. */
struct call {
    const char *kind; /* with the key, its name in a message */
    struct shown key;
    const struct trace *trace;
    struct resources resources;
};

struct loading {
    struct resources restored;
    struct call init;
};

static bool fills(const struct resources *resources, const struct resource *resource)
{
    const struct resource *same = resources_find(resources, resource);
    return same && same->is_filled;
}

/* Whether each run makes it anew, so that what the init op puts into it is lost. */
static bool lasts_one_run(const struct resource *resource)
{
    return span_starts_with(resource->step->vertex->node->op->name, "Anonymous");
}

static bool is_left_empty(const struct loading *loading, const struct call *call,
                          const struct resource *resource)
{
    /* The init op's steps run in no order that a walk could tell. */
    bool is_filled_too_late = resource->is_needed_first && resource->step->kind == STEP_VARIABLE &&
                              call != &loading->init;
    if (!resource->is_needed || resource->is_tested || (resource->is_filled && !is_filled_too_late))
        return false;
    return lasts_one_run(resource) ||
           !(fills(&loading->restored, resource) || fills(&loading->init.resources, resource));
}

static void check_resources(const struct graph_check *check, const struct loading *loading,
                            const struct call *call)
{
    enum {
        VARIABLES,
        TABLES,
        ANONYMOUS_TABLES,
        ITERATORS,
        KINDS
    };
    static const struct {
        enum problem_code code;
        const char *fault;
        const char *advice;
    } kinds[KINDS] = {
        [VARIABLES] = {PROBLEM_UNRESTORED_VARIABLE, "reads variables that nothing restores",
                       "with them tracked, which for Keras 3 means model.export()"},
        [TABLES] =
            {PROBLEM_UNINITIALIZED_TABLE, "uses tables that no init op fills",
             "with them tracked and adapted, or in TF1 with main_op=tf.tables_initializer()"},
        [ANONYMOUS_TABLES] = {PROBLEM_UNINITIALIZED_TABLE,
                              "uses tables that start empty in each request",
                              "without experimental_is_anonymous"},
        [ITERATORS] = {PROBLEM_BROKEN_SIGNATURE, "uses iterators that nothing initializes",
                       "with a control dependency on their initializers"},
    };
    struct name_list names[KINDS] = {0};
    for (size_t i = 0; i < call->resources.count; i++) {
        const struct resource *resource = &call->resources.items[i];
        if (!is_left_empty(loading, call, resource))
            continue;
        if (resource->step->kind == STEP_VARIABLE)
            name_list_add(&names[VARIABLES], resource->name);
        else
            name_list_add(&names[resource->step->vertex->traits->is_iterator ? ITERATORS
                                 : lasts_one_run(resource)                   ? ANONYMOUS_TABLES
                                                                             : TABLES],
                          resource->step->vertex->node->name);
    }
    for (size_t i = 0; i < KINDS; i++)
        if (names[i].count)
            problems_report(check->problems, if_served(check, SEVERITY_ERROR), kinds[i].code,
                            check->path, "%s: %s%s %s: %s; export it again %s", check->path,
                            call->kind, call->key.text, kinds[i].fault,
                            name_list_text(&names[i]).text, kinds[i].advice);
}

static void check_links(const struct graph_check *check, const struct call *call)
{
    const struct trace *trace = call->trace;
    struct name_list unfed = {0};
    for (size_t i = 0; i < trace->count; i++)
        if (trace->steps[i].kind == STEP_PLACEHOLDER)
            name_list_add(&unfed, trace->steps[i].vertex->node->name);
    const char *flaw = trace->missing.size ? "needs a node that the graph lacks"
                       : trace->cycle.size ? "needs a node that depends on itself"
                                           : "needs placeholders that are not among its inputs";
    if (trace->missing.size || trace->cycle.size)
        unfed = (struct name_list){{trace->missing.size ? trace->missing : trace->cycle}, 1};
    if (unfed.count)
        problems_report(check->problems, if_served(check, SEVERITY_ERROR), PROBLEM_BROKEN_SIGNATURE,
                        check->path, "%s: %s%s %s: %s; export it again", check->path, call->kind,
                        call->key.text, flaw, name_list_text(&unfed).text);
}

static void check_call(const struct graph_check *check, const struct loading *loading,
                       const struct call *call)
{
    check_links(check, call);
    check_resources(check, loading, call);
    if (call->trace->xla_call)
        problems_report(
            check->problems, SEVERITY_NOTE, PROBLEM_XLA_CALL, check->path,
            "%s: %s%s has a call that must be compiled by XLA (%s), which converters do "
            "not inline; to convert it, export it with jit_compile=False",
            check->path, call->kind, call->key.text, show(call->trace->xla_call->name).text);
}

static void check_rest(const struct graph_check *check, const struct signature *signature)
{
    AUTO(buffer_free) struct buffer reason = {0};
    if (explain_no_rest_request(&reason, signature))
        problems_report(check->problems, SEVERITY_NOTE, PROBLEM_NO_REST_REQUEST, check->path,
                        "%s: signature %s cannot be called through REST: %s", check->path,
                        show(signature->key).text, buffer_text(&reason));
}

/* Other graphs, such as a Hub module's or TensorFlow Transform's, have loaders of their own. */
static bool is_meant_for_serving(const struct graph_check *check)
{
    const struct meta_graph *graph = check->graph;
    return check->is_served ||
           (check->model->graphs.is_for_serving &&
            span_search(SPAN("serve"), graph->tags, graph->tag_count, sizeof *graph->tags));
}

bool check_signatures(struct graph_check *check, struct error *error)
{
    const struct meta_graph *graph = check->graph;
    const struct trace *restore = restore_trace(graph, error);
    struct loading loading = {
        .init = {"the init op", .trace = restore ? init_trace(graph, error) : NULL}};
    if (!loading.init.trace || !resources_of(&loading.restored, restore, &check->arena, error) ||
        !resources_of(&loading.init.resources, loading.init.trace, &check->arena, error))
        return false;
    note_uses(check, restore, USE_RESTORE);
    note_uses(check, loading.init.trace, USE_CALL);
    if (is_meant_for_serving(check))
        check_call(check, &loading, &loading.init);
    for (size_t i = 0; i < graph->signature_count && !check->reader.failed; i++) {
        AUTO(arena_free) struct arena scratch = {0};
        const struct signature *signature = &graph->signatures[i];
        if (signature->is_internal)
            continue;
        struct call call = {"signature ", show(signature->key),
                            trace_signature(graph, signature, &scratch, error)};
        if (!call.trace || !resources_of(&call.resources, call.trace, &scratch, error))
            return false;
        note_uses(check, call.trace, USE_CALL);
        if (is_meant_for_serving(check)) {
            check_call(check, &loading, &call);
            check_rest(check, signature);
        }
    }
    return !check->reader.failed;
}
