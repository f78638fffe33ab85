/* A saved_model.pb, whose signatures are followed through its graph for all that they tell. */
#include "analysis/diff/signatures.h"

#include "catalog/locate.h"
#include "folder.h"
#include "formats/tensorflow/check/check_graph.h"
#include "formats/tensorflow/graph/graph_reader.h"
#include "fuzz.h"
#include "model/graph/computation.h"
#include "model/graph/traces.h"
#include "model/needs.h"

/* Each step comes after those that it uses, and each block is closed. */
static void require_ordered(const struct trace *trace)
{
    size_t open_blocks = 0;
    for (size_t i = 0; i < trace->count; i++) {
        const struct step *step = &trace->steps[i];
        for (size_t n = 0; n < step->input_count; n++)
            REQUIRE(step->inputs[n].step < i);
        open_blocks += step->kind == STEP_BLOCK;
        REQUIRE(step->kind != STEP_YIELD || open_blocks--);
    }
    REQUIRE(!open_blocks);
    for (size_t i = 0; i < trace->result_count; i++)
        REQUIRE(trace->results[i].step < trace->count);
}

static bool follow(const struct meta_graph *graph, const struct signature *signature,
                   struct error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    budget_start_operation();
    const struct trace *trace = trace_signature(graph, signature, &arena, error);
    if (!trace)
        return false;
    require_ordered(trace);
    const struct computation *computation = graph_computation(graph, signature, error);
    const struct span *text = computation ? &computation->text : NULL;
    for (size_t i = 0; text && i < text->size; i++)
        REQUIRE((uint8_t)text->data[i] >= ' ' || text->data[i] == '\n');
    return text && signature_needs(graph, signature, error);
}

static bool check(const struct model *model, struct error *error)
{
    AUTO(problems_free) struct problems problems = {0};
    budget_start_operation();
    return check_graphs(model, &problems, error);
}

static bool compare_with_itself(const struct model *model, struct error *error)
{
    AUTO(signature_changes_free) struct signature_changes changes = {0};
    budget_start_operation();
    if (!compare_signatures(model, model, (struct signature_options){true, true}, &changes, error))
        return false;
    REQUIRE(!changes.items.size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    budget_start_input();
    AUTO(folder_remove) struct folder folder = folder_new();
    const char *path = folder_add(&folder, "saved_model.pb", span_of_input(data, size));
    struct model_options options = {.lenient = true, .will_serve = true};
    struct error error = {0};
    AUTO(model_release) struct model *model = model_open_path(path, &options, &error);
    const struct meta_graph *graph = model ? model->default_graph : NULL;
    /* Content decides the format, and only TensorFlow has such checks. */
    if (!graph || graph->reader != &tf_graph_reader)
        return 0;
    for (size_t i = 0; i < graph->signature_count; i++)
        if (!follow(graph, &graph->signatures[i], &error))
            require_explained(&error);
    if (!check(model, &error))
        require_explained(&error);
    if (!compare_with_itself(model, &error))
        require_explained(&error);
    return 0;
}
