#include "formats/tensorflow/serving/loading.h"

#include "base/escape.h"
#include "base/path.h"
#include "formats/tensorflow/open.h"
#include "formats/tensorflow/serving/versions.h"
#include "formats/tensorflow/serving/warmup.h"

static void check_default_signature(const struct model *model, const struct meta_graph *graph,
                                    struct problems *problems)
{
    AUTO(buffer_free) struct buffer names = {0};
    const char *path = model->graphs.path;
    if (meta_graph_signature(graph, SPAN("serving_default")))
        return;
    for (size_t i = 0; i < graph->signature_count; i++)
        if (!graph->signatures[i].is_internal)
            buffer_printf(&names, "%s%s", names.size ? ", " : "",
                          show(graph->signatures[i].key).text);
    problems_report(problems, SEVERITY_WARNING, PROBLEM_NO_SERVING_DEFAULT, path,
                    "%s has no serving_default signature; %s%s", path,
                    names.size ? "each request must set signature_name to one of: "
                               : "it has no other either, so export it again with signatures=",
                    buffer_text(&names));
}

/* The one that Serving would load, or NULL. */
static const struct meta_graph *check_tags(const struct model *model, struct problems *problems)
{
    AUTO(buffer_free) struct buffer names = {0};
    const char *tags = model->options.tags ? model->options.tags : "serve";
    const struct meta_graph *graph = meta_graphs_find(&model->graphs, tags);
    const char *path = model->graphs.path;
    if (!model->graphs.count || tf_model_of(model)->content.kind != CONTENT_SAVED_MODEL)
        return NULL; /* the model's own problems say so */
    if (graph) {
        check_default_signature(model, graph, problems);
        return graph;
    }
    meta_graphs_print_names(&names, &model->graphs);
    problems_report(problems, SEVERITY_ERROR, PROBLEM_MISSING_TAGS, path,
                    "%s has no meta graph tagged exactly %s, only: %s; export it with that tag, or "
                    "start Serving with --saved_model_tags",
                    path, tags, buffer_text(&names));
    return NULL;
}

bool check_loading(const struct model *model, struct problems *problems, struct error *error)
{
    const struct meta_graph *graph = check_tags(model, problems);
    const struct tf_model *own = tf_model_of(model);
    const char *path = model->graphs.path;
    const char *name = saved_model_name_for(&own->content);
    if (own->content.kind == CONTENT_SAVED_MODEL && strcmp(path_name(path), name) != 0)
        problems_report(
            problems, SEVERITY_ERROR, PROBLEM_WRONG_FILE_NAME, path,
            "%s is in %s format, which TensorFlow does not expect under that name; rename it to %s",
            path, own->content.is_text ? "text" : "binary", name);
    const char *prefix = own->files->checkpoint.prefix;
    if (prefix && (own->files->checkpoint.is_v1 || strcmp(path_name(prefix), "variables") != 0))
        problems_report(problems, SEVERITY_ERROR, PROBLEM_OLD_VARIABLES, prefix,
                        "%s is not " VARIABLES_PREFIX
                        ".index, so Serving would leave the variables "
                        "unset; load the model in TensorFlow 1 and export it again",
                        prefix);
    return !model->location.directory || check_warmup(model, graph, problems, error);
}
