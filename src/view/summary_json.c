#include "view/summary_json.h"

#include "model/json.h"
#include "view/summary.h"
#include "view/views.h"

static json_t *json_meta_graph(const struct meta_graph *graph)
{
    json_t *tags = json_array();
    json_t *signatures = json_object();
    for (size_t i = 0; i < graph->tag_count; i++)
        tags = json_with_item(tags, json_name(graph->tags[i]));
    for (size_t i = 0; i < graph->signature_count; i++)
        signatures = json_with_member(signatures, graph->signatures[i].key,
                                      json_signature(&graph->signatures[i]));
    json_t *version =
        graph->tensorflow_version.size ? json_name(graph->tensorflow_version) : json_null();
    return json_pack("{so so so}", "tags", tags, "tensorflow_version", version, "signatures",
                     signatures);
}

static json_t *json_meta_graphs(const struct meta_graphs *all)
{
    json_t *graphs = json_object();
    /* Of two with the same tags, TensorFlow loads the first. */
    for (const struct meta_graph *graph = all->items; graph && graph < all->items + all->count;
         graph++)
        if (!json_object_getn(graphs, graph->name.data, graph->name.size))
            graphs = json_with_member(graphs, graph->name, json_meta_graph(graph));
    return graphs;
}

json_t *json_summary(const struct model *model, struct error *error)
{
    const struct summary *summary = model_summary(model, error);
    if (!summary)
        return NULL;
    json_t *parameters = json_object();
    json_t *by_dtype = json_object();
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        json_t *dtypes = json_object();
        for (size_t i = 0; i < summary->roles[role].dtype_count; i++) {
            const struct tally *tally = &summary->roles[role].by_dtype[i];
            dtypes = json_with_member(dtypes, span_of(dtype_name(tally->dtype).text),
                                      json_integer((json_int_t)tally->elements));
        }
        struct span name = span_of(role_name(role));
        parameters = json_with_member(
            parameters, name, json_integer((json_int_t)summary->roles[role].total.elements));
        by_dtype = json_with_member(by_dtype, name, dtypes);
    }
    json_t *fingerprint = model->fingerprint_count
                              ? json_facts(model->fingerprint, model->fingerprint_count)
                              : json_null();
    json_t *whole = json_pack(
        "{ss so sI so so sI so so so so}", "format", model->format_name, "source",
        json_name(span_of(model->source)), "tensors", (json_int_t)summary->tensor_count,
        "parameters", parameters, "parameters_by_dtype", by_dtype, "tied_weight_parameters",
        (json_int_t)summary->roles[ROLE_WEIGHT].total.tied_elements, "default_meta_graph",
        model->default_graph ? json_name(model->default_graph->name) : json_null(), "meta_graphs",
        json_meta_graphs(&model->graphs), "fingerprint", fingerprint, "problems",
        json_problems(summary->problems));
    return whole || fail_memory(error) ? whole : NULL;
}

static bool render(const struct subject *subject, struct buffer *out, struct error *error)
{
    json_t *summary = json_summary(subject->model, error);
    return summary && json_print(out, summary, error);
}

const struct view summary_json_view = {.render = render, .is_costly = true};
