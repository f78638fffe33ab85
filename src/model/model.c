#include "model/model.h"

#include "base/escape.h"
#include "format/shard_name.h"
#include "model/bounds.h"
#include "model/bundle.h"
#include "model/constants.h"
#include "model/locate.h"
#include "model/node_types.h"
#include "model/tensor_paths.h"
#include "model/v1.h"

#include <unistd.h>

static void note_file(struct model *model, const struct source *source)
{
    if (source) {
        buffer_add(&model->files, &source, sizeof(const struct source *));
        model->stored_bytes += source->size;
    }
}

static bool load_graphs(struct model *model, struct error *error)
{
    const char *path = model->location.graph;
    struct graph_file *graphs = &model->graphs;
    if (!path)
        return true;
    if (!graph_file_load(graphs, path, model->memo, &model->problems, &model->arena, error)) {
        if (error->code == ERROR_NOT_FOUND)
            error_set(error, ERROR_NOT_FOUND,
                      "%s is missing; copy it from where the variables came from", path);
        if (!problems_absorb(&model->problems, path, error))
            return false;
    }
    note_file(model, graphs->source);
    model->graph_is_damaged = problems_count(&model->problems);
    model->default_graph = graphs->count ? graph_file_default(graphs) : NULL;
    if (model->default_graph && model->default_graph->has_untyped_signatures &&
        !type_signatures_from_nodes(model->default_graph, &model->arena, error))
        return false;

    bool promised_saved_model =
        model->format == FORMAT_SAVED_MODEL || model->format == FORMAT_HUB_MODULE;
    if (graphs->count && promised_saved_model && graphs->content.kind != CONTENT_SAVED_MODEL) {
        model->format = graphs->content.kind == CONTENT_GRAPH ? FORMAT_GRAPH : FORMAT_META_GRAPH;
        problems_report(
            &model->problems, SEVERITY_ERROR, "not_a_saved_model", path,
            "%s is really %s, not a SavedModel, so TensorFlow finds no meta graph tagged "
            "serve in it; import it and export it with tf.compat.v1.saved_model.Builder",
            path,
            model->format == FORMAT_GRAPH ? "a frozen graph (GraphDef)" : "a lone MetaGraphDef");
    }
    return true;
}

static bool choose_graph(struct model *model, const struct model_options *options,
                         struct error *error)
{
    const struct meta_graph *chosen =
        options->tags ? graph_file_find(&model->graphs, options->tags) : NULL;
    if (chosen)
        model->default_graph = chosen;
    if (chosen || !options->tags || options->lenient ||
        (!model->graphs.count && model->graph_is_damaged))
        return true;
    AUTO(buffer_free) struct buffer sets = {0};
    graph_file_print_tag_sets(&sets, &model->graphs);
    return fail(
        error, ERROR_NOT_FOUND, "%s has no meta graph tagged %s; %s%s", model->location.path,
        options->tags,
        sets.size ? "choose among " : "it has none, so leave out tags=", buffer_text(&sets));
}

static bool read_checkpoint(struct model *model, struct error *error)
{
    const struct checkpoint_files *files = &model->location.checkpoint;
    struct tensor_set *set = &model->checkpoint;
    if (files->is_v1)
        return v1_load(set, files, &model->problems, &model->arena, error);
    const struct source *index = source_open(files->table, &model->arena, error);
    struct content content;
    if (!index || !sniff(index, &content, error))
        return false;
    note_file(model, index);
    if (content.foreign.message)
        return refuse_content(index, &content, "an index", error);
    return bundle_load(set, index, files, &model->problems, &model->arena, error);
}

static void report_missing_checkpoint(struct model *model)
{
    const struct location *location = &model->location;
    struct span prefix = span_of(location->directory ? location->directory : location->graph);
    span_strip_suffix(&prefix, location->directory ? "/" : META_SUFFIX);
    problems_report(&model->problems, SEVERITY_ERROR, "missing_checkpoint", location->graph,
                    "%s has variables, but their checkpoint %.*s%s" INDEX_SUFFIX
                    " is missing; wait if "
                    "it is being copied, or copy it from where the graph came from",
                    location->graph, (int)prefix.size, prefix.data,
                    location->directory ? "/" VARIABLES_PREFIX : "");
}

/* Sets `*readable` if there is a list of tensors. */
static bool load_checkpoint(struct model *model, const struct model_options *options,
                            bool *readable, struct error *error)
{
    const struct checkpoint_files *files = &model->location.checkpoint;
    struct tensor_set *set = &model->checkpoint;
    *set = (struct tensor_set){
        .memo = model->memo, .path = files->table, .verification = options->verification};
    *readable = files->prefix && read_checkpoint(model, error);
    if (*readable) {
        for (size_t i = 0; i < set->shard_count; i++)
            note_file(model, set->shards[i].source);
        return true;
    }
    model->is_frozen = !files->prefix && model->default_graph && !model->default_graph->saver.size;
    set->incomplete = !model->is_frozen;
    if (!files->prefix && model->default_graph && !model->is_frozen)
        report_missing_checkpoint(model);
    return !files->prefix || problems_absorb(&model->problems, files->table, error);
}

static bool asset_exists(const struct model *model, struct span name, const char *path)
{
    const struct asset *asset = asset_find(&model->assets, name);
    if (asset && !asset->link)
        return true;
    /* It may be a folder, or lie behind a link; but a name from the graph must not lead outside. */
    return !span_contains(name, "/../") && !span_ends_with(name, "/..") &&
           strlen(name.data) == name.size && access(path, F_OK) == 0;
}

static bool load_side_files(struct model *model, struct error *error)
{
    const char *directory = model->location.directory;
    if (!directory)
        return true;
    if (!assets_load(&model->assets, directory, &model->problems, &model->arena, error) ||
        !fingerprint_load(&model->fingerprint, directory, &model->problems, &model->arena, error))
        return false;
    note_file(model, model->fingerprint.source);
    for (size_t i = 0; i < model->assets.count; i++)
        note_file(model, model->assets.items[i].source);
    for (size_t i = 0; model->default_graph && i < model->default_graph->asset_count; i++) {
        AUTO(arena_free) struct arena scratch = {0};
        AUTO(buffer_free) struct buffer name = {0};
        buffer_add_text(&name, ASSETS_FOLDER "/");
        buffer_add_span(&name, model->default_graph->assets[i]);
        const char *path = path_join(directory, buffer_text(&name), &scratch, error);
        if (!path || !buffer_ok(&name, error))
            return false;
        if (!asset_exists(model, buffer_span(&name), path))
            problems_report(&model->problems, SEVERITY_ERROR, "missing_asset", path,
                            "%s is missing, and the graph needs that asset; copy it from where the "
                            "model came from",
                            path);
    }
    return true;
}

/* Fails with all that has been found, the first of which is the cause. */
static bool refuse(const struct model *model, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    for (size_t i = 0; i < MIN(problems_count(&model->problems), 3); i++)
        buffer_printf(&text, "%s%s", i ? ". " : "", problem_at(&model->problems, i)->message);
    return fail(error, error->code, "%s", buffer_text(&text));
}

/* A bare graph has no outline but its nodes, so they have to show whether it can be read at all. */
static bool check_bare_graph(struct model *model, struct error *error)
{
    if (!model->graphs.count || model->graphs.content.kind != CONTENT_GRAPH)
        return true;
    const struct graph_nodes *nodes = graph_nodes(model->default_graph, error);
    if (nodes && (nodes->count || !nodes->fault || fail_with(error, nodes->fault)))
        return true;
    model->graphs.count = 0;
    model->default_graph = NULL;
    model->graph_is_damaged = true;
    return problems_absorb(&model->problems, model->location.graph, error);
}

static bool may_be_shared(const struct model *model, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct location *location = &model->location;
    const char *directory =
        location->directory ? location->directory : path_directory(location->path, &scratch, error);
    struct bounds bounds;
    if (!directory || !bounds_of(&bounds, directory, &scratch, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&model->files, const struct source *); i++)
        if (!bounds_allow_sharing(&bounds, BUFFER_ITEMS(&model->files, const struct source *)[i],
                                  error))
            return false;
    return true;
}

static bool load(struct model *model, const struct location *location,
                 const struct model_options *options, struct error *error)
{
    bool has_tensors;
    model->format = location->format;
    if (!location_copy(&model->location, location, &model->arena, error) ||
        !(model->source = path_absolute(location->path, &model->arena, error)) ||
        !load_graphs(model, error) || !check_bare_graph(model, error) ||
        !load_checkpoint(model, options, &has_tensors, error) ||
        !problems_ok(&model->problems, error))
        return false;

    if (!has_tensors && !model->graphs.count && !options->lenient)
        return refuse(model, error);
    return choose_graph(model, options, error) && load_side_files(model, error) &&
           problems_ok(&model->problems, error) && buffer_ok(&model->files, error) &&
           (!options->is_shared || may_be_shared(model, error));
}

struct model *model_open(const struct location *location, const struct model_options *options,
                         struct error *error)
{
    struct arena arena = {0};
    struct model *model = ARENA_NEW(&arena, struct model, 1, error);
    struct memo *memo = model ? ARENA_NEW(&arena, struct memo, 1, error) : NULL;
    if (!memo) {
        arena_free(&arena);
        return NULL;
    }
    *memo = MEMO_INITIALIZER;
    model->memo = memo;
    model->arena = arena;
    if (load(model, location, options, error))
        return model;
    model_close(model);
    return NULL;
}

struct model *model_open_path(const char *path, const struct model_options *options,
                              struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct location location;
    return locate(path, &location, &scratch, error) ? model_open(&location, options, error) : NULL;
}

void model_close(struct model *model)
{
    if (!model)
        return;
    memo_free(model->memo);
    problems_free(&model->problems);
    buffer_free(&model->files);
    struct arena arena = model->arena; /* the model itself lives in it */
    arena_free(&arena);
}

void model_release(struct model **model)
{
    model_close(*model);
}

const struct tensor_set *model_tensors(const struct model *model, struct error *error)
{
    return model->is_frozen ? graph_constants(model->default_graph, error) : &model->checkpoint;
}

static bool add_tensor_faults(const struct model *model, struct problems *all, struct error *error)
{
    const struct tensor_set *set = model_tensors(model, error);
    if (!set)
        return error_is_permanent(error); /* the scan of the nodes has listed it */
    for (const struct tensor *tensor = set->tensors; tensor && tensor < set->tensors + set->count;
         tensor++) {
        if (!tensor->fault)
            continue;
        const struct tensor_paths *paths = tensor_paths(set, error);
        if (!paths)
            return false;
        problems_add(all, (struct problem){SEVERITY_ERROR, error_code_name(tensor->fault->code),
                                           set->path, path_of_tensor(paths, tensor).data,
                                           tensor->fault->message});
    }
    return true;
}

static void release_problems(void *problems)
{
    problems_free(problems);
}

static void *gather_problems(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    struct problems *all = ARENA_NEW(arena, struct problems, 1, error);
    if (!all || !arena_defer(arena, release_problems, all, error))
        return NULL;
    for (size_t i = 0; i < problems_count(&model->problems); i++)
        problems_add(all, *problem_at(&model->problems, i));
    for (size_t i = 0; i < model->graphs.count; i++)
        if (!graph_nodes_whole(&model->graphs.meta_graphs[i], error) &&
            !problems_absorb(all, model->location.graph, error))
            return NULL;
    return add_tensor_faults(model, all, error) && problems_ok(all, error) ? all : NULL;
}

const struct problems *model_problems(const struct model *model, struct error *error)
{
    return memo_get(model->memo, gather_problems, model, error);
}

bool model_reads(const struct model *model, const struct stat *file)
{
    for (size_t i = 0; i < BUFFER_COUNT(&model->files, const struct source *); i++) {
        const struct source *source = BUFFER_ITEMS(&model->files, const struct source *)[i];
        if (source->device == file->st_dev && source->inode == file->st_ino)
            return true;
    }
    return false;
}

const char *format_name(enum model_format format)
{
    static const char *const names[] = {
        [FORMAT_CHECKPOINT] = "checkpoint",   [FORMAT_V1_CHECKPOINT] = "checkpoint_v1",
        [FORMAT_SAVED_MODEL] = "saved_model", [FORMAT_HUB_MODULE] = "hub_module",
        [FORMAT_META_GRAPH] = "meta_graph",   [FORMAT_SESSION_BUNDLE] = "session_bundle",
        [FORMAT_GRAPH] = "graph_def",
    };
    return names[format];
}
