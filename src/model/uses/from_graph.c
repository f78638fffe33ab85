/* The uses that the signatures of a model's default graph show. */
#include "base/limits.h"
#include "model/graph/traces.h"
#include "model/names/labels.h"
#include "model/names/likeness.h"
#include "model/uses/evidence.h"
#include "model/uses/flow.h"
#include "model/words.h"
#include "tensor/quantization.h"

#include <math.h>

/* Each walk costs at least the size of the main graph, however little it reaches. */
#define MOST_WALKS_OF_LIMIT 4

struct finding {
    struct purpose purpose; /* its layer is numbered across all signatures */
    bool is_reached;
    bool is_constant; /* it was reached, and is no variable */
    bool may_be_learned;
};

struct named_layer {
    struct span name;
    uint32_t number;
};

struct search {
    struct uses *uses;
    const struct model *model;
    const struct links *links;
    const struct tensor_label *labels;
    struct arena scratch;
    struct finding *findings; /* as the uses' items */
    struct buffer layers;     /* of struct named_layer, which start with the names of nodes */
    bool has_gaps;            /* a walk did not find all that it looked for */
    uint64_t spent;
};

static void search_free(struct search *search)
{
    arena_free(&search->scratch);
    buffer_free(&search->layers);
}

static struct finding *finding_of(const struct search *search, const struct tensor *tensor)
{
    return &search->findings[original_number(search->uses, tensor)];
}

/* The graph of a Keras 3 export reads the copies. */
static bool find_originals(struct uses *uses, const struct tensor_label *labels,
                           struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer sorted = {0};
    const struct tensor_set *set = uses->tensors;
    bool has_copies = false;
    for (size_t i = 0; i < set->count; i++)
        has_copies |= labels[i].role == ROLE_COPY;
    if (!has_copies)
        return true;
    for (size_t i = 0; i < set->count; i++) {
        struct likeness likeness = likeness_of(&set->tensors[i], labels);
        if (labels[i].role != ROLE_COPY)
            BUFFER_PUSH(&sorted, likeness);
    }
    size_t count = BUFFER_COUNT(&sorted, struct likeness);
    size_t *originals = ARENA_NEW(arena, size_t, set->count, error);
    if (!originals || !buffer_ok(&sorted, error))
        return false;
    sort_items(sorted.data, count, sizeof(struct likeness), likeness_order);
    for (size_t i = 0; i < set->count; i++) {
        struct likeness wanted = likeness_of(&set->tensors[i], labels);
        const struct likeness *found =
            count && labels[i].role == ROLE_COPY
                ? bsearch(&wanted, sorted.data, count, sizeof wanted, likeness_order)
                : NULL;
        originals[i] = found ? tensor_number(found->tensor) : i;
    }
    uses->originals = originals;
    return true;
}

static void take_findings(struct search *search, const struct flow *flow)
{
    const struct trace *trace = flow->trace;
    uint32_t first = (uint32_t)BUFFER_COUNT(&search->layers, struct named_layer);
    for (uint32_t i = 0; i < BUFFER_COUNT(&flow->layers, struct flow_layer); i++) {
        const struct vertex *vertex = trace->steps[flow_layer_at(flow, i)->step].vertex;
        /* TFLite's converter joins the names of all that it fuses. */
        struct named_layer layer = {
            .name = vertex ? span_before(vertex->node->name, ';') : SPAN(""), .number = first + i};
        BUFFER_PUSH(&search->layers, layer);
    }
    for (size_t i = 0; i < trace->count; i++) {
        const struct flow_step *step = &flow->steps[i];
        if (!step->tensor)
            continue;
        struct finding *finding = finding_of(search, step->tensor);
        struct purpose purpose = step->purpose;
        purpose.layer += purpose.layer ? first : 0;
        purpose_merge(&finding->purpose, purpose);
        finding->is_reached = true;
        finding->is_constant = trace->steps[i].kind == STEP_CONSTANT;
        finding->may_be_learned = step->leaf;
    }
}

/* Without a signature, nothing says what initializes a variable or a table. */
static bool has_resources(const struct trace *trace)
{
    for (size_t i = 0; i < trace->count; i++)
        if (trace->steps[i].kind == STEP_VARIABLE || trace->steps[i].kind == STEP_TABLE)
            return true;
    return false;
}

static bool follow_trace(struct search *search, const struct trace *trace, struct error *error)
{
    AUTO(flow_free) struct flow flow = {0};
    if (!flow_find(&flow, trace, search->model, error))
        return false;
    take_findings(search, &flow);
    return buffer_ok(&search->layers, error);
}

static bool follow_signature(struct search *search, const struct signature *signature,
                             struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct meta_graph *graph = search->model->default_graph;
    const struct trace *trace = trace_signature(graph, signature, &scratch, error);
    if (!trace)
        return false;
    search->has_gaps |= trace->missing.size || trace->cycle.size || !trace->result_count;
    search->has_gaps |= !meta_graph_is_callable(graph) && has_resources(trace);
    search->spent += trace->count + vertex_count(&trace->links->bodies[signature->body]);
    if (search->spent > (uint64_t)MOST_WALKS_OF_LIMIT * LIMIT_WALK)
        return fail_over_limit(error, trace->links->nodes->source->path, LIMIT_WALK,
                               "steps to follow");
    return follow_trace(search, trace, error);
}

/* An output also depends on what a table is filled with when the model is loaded. */
static bool follow_loading(struct search *search, struct error *error)
{
    const struct links *links = search->links;
    const struct trace *trace =
        links->dialect->loading ? links->dialect->loading(links->graph, error) : NULL;
    return trace ? follow_trace(search, trace, error) : !links->dialect->loading;
}

static bool follow_signatures(struct search *search, struct error *error)
{
    const struct meta_graph *graph = search->model->default_graph;
    if (!meta_graph_is_callable(graph)) {
        const struct signature *guess = main_signature(graph, error);
        return guess && follow_signature(search, guess, error);
    }
    for (size_t i = 0; i < graph->signature_count; i++)
        if (!graph->signatures[i].is_internal &&
            !follow_signature(search, &graph->signatures[i], error))
            return false;
    return follow_loading(search, error);
}

/* The scope that all the weights of a layer share, and whether they do. */
struct common_scope {
    struct span scope;
    bool is_mixed;
};

static int name_then_number(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order
                 : ORDER(((const struct named_layer *)a)->number,
                         ((const struct named_layer *)b)->number);
}

/* Only the names that people gave say something: a converter's are as good as its nodes'. */
static bool find_scopes(struct search *search, struct common_scope *scopes, struct error *error)
{
    const struct tensor_set *set = search->uses->tensors;
    AUTO(buffer_free) struct buffer taken = {0};
    for (size_t i = 0; i < set->count; i++) {
        struct purpose purpose = search->findings[i].purpose;
        struct span name = search->labels[i].name;
        struct common_scope *common = &scopes[purpose.layer];
        if (purpose.kind == USE_OPERAND)
            continue;
        bool is_given = !search->findings[i].is_constant || kind_of_word(last_part(name)) ||
                        word_is(last_part(name), WORD_WEIGHT);
        common->is_mixed |=
            !is_given || (common->scope.data && !span_equal(common->scope, scope_of(name)));
        common->scope = scope_of(name);
    }
    for (uint32_t i = 1; i < BUFFER_COUNT(&search->layers, struct named_layer); i++) {
        struct named_layer layer = {.name = scopes[i].scope, .number = i};
        if (layer.name.size && !scopes[i].is_mixed)
            BUFFER_PUSH(&taken, layer);
    }
    struct named_layer *sorted = BUFFER_ITEMS(&taken, struct named_layer);
    size_t count = BUFFER_COUNT(&taken, struct named_layer);
    sort_items(sorted, count, sizeof *sorted, name_then_number);
    for (size_t i = 1; i < count; i++) {
        bool is_shared = span_equal(sorted[i - 1].name, sorted[i].name);
        scopes[sorted[i - 1].number].is_mixed |= is_shared;
        scopes[sorted[i].number].is_mixed |= is_shared;
    }
    return buffer_ok(&taken, error);
}

/* A layer goes by the scope of its weights if that is its own, and else by its node. Where that
 * still leaves two alike, the later ones are numbered. The result is by a layer's number. */
static struct span *name_layers(struct search *search, struct arena *arena, struct error *error)
{
    struct named_layer *layers = BUFFER_ITEMS(&search->layers, struct named_layer);
    size_t count = BUFFER_COUNT(&search->layers, struct named_layer);
    struct common_scope *scopes = ARENA_NEW(&search->scratch, struct common_scope, count, error);
    struct span *names = ARENA_NEW(&search->scratch, struct span, count, error);
    if (!scopes || !names || !find_scopes(search, scopes, error))
        return NULL;
    bool *has_weights = ARENA_NEW(&search->scratch, bool, count, error);
    if (!has_weights)
        return NULL;
    for (size_t i = 0; i < search->uses->item_count; i++)
        has_weights[search->findings[i].purpose.layer] = true;
    size_t kept = 0;
    for (size_t i = 1; i < count; i++) {
        if (scopes[i].scope.size && !scopes[i].is_mixed)
            layers[i].name = scopes[i].scope;
        if (has_weights[i])
            layers[kept++] = layers[i];
    }
    sort_items(layers, kept, sizeof *layers, name_then_number);
    for (size_t i = 0, repeats = 0; i < kept; i++) {
        struct span name = layers[i].name;
        repeats = i && span_equal(layers[i - 1].name, name) ? repeats + 1 : 0;
        const char *numbered =
            repeats ? arena_printf(arena, error, "%.*s#%zu", (int)name.size, name.data, repeats + 1)
                    : "";
        if (!numbered)
            return NULL;
        names[layers[i].number] = repeats ? span_of(numbered) : name;
    }
    return names;
}

static bool has_three_digits(double value)
{
    double scaled = value / pow(10, floor(log10(value)) - 2);
    return fabs(scaled - round(scaled)) < 3e-7 * scaled;
}

/* An epsilon, a bound, 1/255 or the root of 2, as training would leave no number. */
static bool looks_written(double value)
{
    static const double in_gelu = 0.044715;
    double size = fabs(value);
    if (!(size > 1e-4 && size < 1e6))
        return true;
    double forms[] = {size,        1 / size,           size * size,    1 / (size * size),
                      size / M_PI, size * size * M_PI, size / in_gelu, 1 / pow(size, 4),
                      exp(size)};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (has_three_digits(forms[i]))
            return true;
    return false;
}

/* A single number may also have been learned, which only its value or its name can show. */
static bool find_if_operand(const struct search *search, const struct tensor *tensor,
                            bool *is_operand, struct error *error)
{
    const struct finding *finding = finding_of(search, tensor);
    bool is_scale = tensor->set == search->uses->tensors &&
                    search->labels[tensor_number(tensor)].role != ROLE_WEIGHT;
    struct span part = last_part(tensor->key);
    double value;
    *is_operand = false;
    if (!finding->is_constant || finding->purpose.is_disputed)
        return true;
    if (finding->purpose.kind) {
        *is_operand = finding->purpose.kind == USE_OPERAND;
    } else if (is_scale || tensor->elements != 1 || tensor_dtype(tensor)->kind != KIND_FLOAT) {
        *is_operand = !finding->may_be_learned;
    } else if (!kind_of_word(part) && !word_is(part, WORD_WEIGHT) &&
               !word_is(part, WORD_PARAMETER)) {
        if (!reals_read(tensor, 0, 1, &value, error))
            return error_is_permanent(error);
        *is_operand = looks_written(value);
    }
    return true;
}

/* Of a checkpoint's tensors, only variables can be seen to be unused: a table is filled on loading.
 * A variable may also serve another meta graph, or outputs that no signature names. */
static bool can_tell_unused(const struct search *search, const struct tensor *tensor)
{
    const struct model *model = search->model;
    const struct links *links = search->links;
    if (search->has_gaps)
        return false;
    if (model_holds_constants(model))
        return tensor->set == search->uses->tensors;
    return model->graphs.count == 1 && meta_graph_is_callable(model->default_graph) &&
           links->dialect->is_variable(links->graph, tensor);
}

static bool record(const struct search *search, const struct tensor *tensor,
                   const struct span *names, struct error *error)
{
    const struct finding *finding = finding_of(search, tensor);
    struct purpose purpose = finding->purpose;
    struct use *use = use_of(search->uses, tensor);
    if (!finding->is_reached && can_tell_unused(search, tensor))
        *use = (struct use){.layer = use->layer, .kind = USE_UNUSED, .evidence = EVIDENCE_GRAPH};
    if (!finding->is_reached || use->evidence)
        return true;
    bool is_operand;
    if (!find_if_operand(search, tensor, &is_operand, error))
        return false;
    if (is_operand) {
        *use = (struct use){.kind = USE_OPERAND, .evidence = EVIDENCE_GRAPH};
    } else if (purpose.layer || purpose.is_disputed) {
        *use = (struct use){.layer = names[purpose.layer],
                            .op = purpose.op,
                            .kind = purpose.kind == USE_OPERAND ? USE_UNKNOWN : purpose.kind,
                            .axes = purpose.axes.count == tensor->shape.rank ? purpose.axes
                                                                             : (struct axes){0},
                            .evidence = EVIDENCE_GRAPH};
    }
    return true;
}

bool uses_from_graph(struct uses *uses, const struct model *model, struct arena *arena,
                     struct error *error)
{
    AUTO(search_free)
    struct search search = {.uses = uses, .model = model, .labels = model_labels(model, error)};
    search.links = search.labels ? graph_links(model->default_graph, error) : NULL;
    if (!search.links)
        return false;
    search.findings = ARENA_NEW(&search.scratch, struct finding, uses->item_count, error);
    if (!search.findings || !find_originals(uses, search.labels, arena, error) ||
        !follow_signatures(&search, error))
        return false;
    const struct span *names = name_layers(&search, arena, error);
    if (!names)
        return false;
    for (size_t i = 0; i < uses->count; i++)
        if (!record(&search, uses->listed[i].tensor, names, error))
            return false;
    return true;
}
