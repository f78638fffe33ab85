#include "formats/tensorflow/open.h"

#include "formats/tensorflow/checkpoint/bundle.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/checkpoint/v1.h"
#include "formats/tensorflow/fingerprint.h"
#include "formats/tensorflow/graph/graph_reader.h"
#include "formats/tensorflow/graph/node_types.h"
#include "formats/tensorflow/no_checkpoint.h"

static bool asset_exists(const struct model *model, struct span name, const char *path)
{
    const struct asset *asset = asset_find(&model->assets, name);
    if (asset && !asset->link)
        return true;
    /* It may be a folder, or lie behind a link; but a name from the graph must not lead outside. */
    return !span_contains(name, "/../") && !span_ends_with(name, "/..") &&
           strlen(name.data) == name.size &&
           store_stat(model->location.store, path, &(struct stat){0}, &(struct error){0});
}

static bool load_side_files(struct model *model, struct error *error)
{
    const char *directory = model->location.directory;
    if (!directory)
        return true;
    if (!model_open_assets(model, error) || !fingerprint_load(model, error))
        return false;

    const struct meta_graph *graph = model_choose_graph(model);
    for (size_t i = 0; graph && i < tf_graph_of(graph)->asset_count; i++) {
        AUTO(arena_free) struct arena scratch = {0};
        AUTO(buffer_free) struct buffer name = {0};
        buffer_add_text(&name, ASSETS_FOLDER "/");
        buffer_add_span(&name, tf_graph_of(graph)->assets[i]);
        const char *path = path_join(directory, buffer_text(&name), &scratch, error);
        if (!path || !buffer_ok(&name, error))
            return false;
        if (!asset_exists(model, buffer_span(&name), path))
            problems_report(&model->problems, SEVERITY_ERROR, PROBLEM_MISSING_ASSET, path,
                            "%s is missing, and the graph needs that asset; copy it from where the "
                            "model came from",
                            path);
    }
    return true;
}

/* A bare graph has no outline but its nodes, so they have to show whether it can be read at all. */
static bool check_bare_graph(struct model *model, struct error *error)
{
    if (!model->graphs.count || tf_model_of(model)->content.kind != CONTENT_GRAPH)
        return true;
    const struct graph_nodes *nodes = graph_nodes(model->graphs.items, error);
    model->graph_is_scanned =
        nodes && (nodes->count || !nodes->fault || fail_with(error, nodes->fault));
    if (model->graph_is_scanned)
        return true;
    model->graphs.count = 0;
    model->graph_is_damaged = true;
    return problems_absorb(&model->problems, model->graphs.path, error);
}

static bool read_graphs(struct model *model, struct tf_model *own, struct error *error)
{
    const char *path = model->graphs.path = own->files->graph;
    const struct source *source = model_open_file(model, path, error);
    if (!source && error->code == ERROR_NOT_FOUND)
        error_set(error, ERROR_NOT_FOUND,
                  "%s is missing; copy it from where the variables came from", path);
    /* A graph has no checksum of its own, but an archive may have one of it. */
    return source &&
           (model->options.verification == VERIFY_NEVER || source_verify(source, error)) &&
           sniff(source, &own->content, error) &&
           graph_file_load(model, source, &own->content, &tf_graph_reader, error);
}

static bool load_graphs(struct model *model, struct tf_model *own, struct error *error)
{
    const char *path = own->files->graph;
    if (!path)
        return true;
    if (!read_graphs(model, own, error) && !problems_absorb(&model->problems, path, error))
        return false;
    model->graph_is_damaged = problems_count(&model->problems);
    const struct meta_graph *graph = meta_graphs_default(&model->graphs);
    if (graph && tf_graph_of(graph)->has_untyped_signatures &&
        !type_signatures_from_nodes(graph, &model->arena, error))
        return false;

    bool promised_saved_model = own->kind == TF_SAVED_MODEL || own->kind == TF_HUB_MODULE;
    if (graph && promised_saved_model && own->content.kind != CONTENT_SAVED_MODEL) {
        own->kind = own->content.kind == CONTENT_GRAPH ? TF_GRAPH : TF_META_GRAPH;
        problems_report(
            &model->problems, SEVERITY_ERROR, PROBLEM_NOT_A_SAVED_MODEL, path,
            "%s is really %s, not a SavedModel, so TensorFlow finds no meta graph tagged "
            "serve in it; import it and export it with tf.compat.v1.saved_model.Builder",
            path, own->kind == TF_GRAPH ? "a frozen graph (GraphDef)" : "a lone MetaGraphDef");
    }
    return check_bare_graph(model, error);
}

static bool read_checkpoint(struct model *model, const struct checkpoint_files *files,
                            struct error *error)
{
    model->tensors.path = files->table;
    if (files->is_v1)
        return v1_load(model, files, error);
    const struct source *index = model_open_file(model, files->table, error);
    struct content content;
    if (!index || !sniff(index, &content, error))
        return false;
    if (content.foreign.message)
        return refuse_content(index, &content, "an index", error);
    return bundle_load(model, index, files, error);
}

static bool load_checkpoint(struct model *model, struct error *error)
{
    const struct checkpoint_files *files = &tf_model_of(model)->files->checkpoint;
    if (files->prefix && read_checkpoint(model, files, error))
        return true;
    model->is_unreadable = !meta_graphs_default(&model->graphs);
    model->tensors.incomplete = true;
    return files->prefix ? problems_absorb(&model->problems, files->table, error)
                         : model->is_unreadable ||
                               do_without_checkpoint(model, tf_model_of(model)->files, error);
}

bool tf_open(struct model *model, struct error *error)
{
    static const struct {
        const char *name;
        const char *title;
    } kinds[] = {
        [TF_CHECKPOINT] = {"checkpoint", "checkpoint"},
        [TF_V1_CHECKPOINT] = {"checkpoint_v1", "V1 checkpoint"},
        [TF_SAVED_MODEL] = {"saved_model", "SavedModel"},
        [TF_HUB_MODULE] = {"hub_module", "TF Hub module"},
        [TF_SESSION_BUNDLE] = {"session_bundle", "session bundle"},
        [TF_META_GRAPH] = {"meta_graph", "MetaGraphDef"},
        [TF_GRAPH] = {"graph_def", "GraphDef"},
    };
    struct tf_model *own = model->own = ARENA_NEW(&model->arena, struct tf_model, 1, error);
    if (!own)
        return false;
    own->files = model->location.own;
    own->kind = own->files->kind;
    bool loaded = load_graphs(model, own, error) && load_checkpoint(model, error);
    model->format_name = kinds[own->kind].name;
    model->title = kinds[own->kind].title;
    if (loaded && own->content.is_text)
        loaded = (model->title = arena_printf(&model->arena, error, "%s (text)", model->title));
    bool is_refused = model->is_unreadable && !model->options.lenient;
    return loaded && (is_refused || load_side_files(model, error));
}
