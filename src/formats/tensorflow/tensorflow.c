#include "formats/tensorflow/tensorflow.h"

#include "formats/registry.h"
#include "formats/tensorflow/check/check_graph.h"
#include "formats/tensorflow/checkpoint/object_names.h"
#include "formats/tensorflow/checkpoint/roles.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/checkpoint/write.h"
#include "formats/tensorflow/checkpoint/write_objects.h"
#include "formats/tensorflow/folders.h"
#include "formats/tensorflow/graph/constants.h"
#include "formats/tensorflow/keras/layers.h"
#include "formats/tensorflow/keras/metadata.h"
#include "formats/tensorflow/open.h"
#include "formats/tensorflow/serving/loading.h"
#include "formats/tensorflow/serving/versions.h"
#include "formats/tensorflow/write_saved_model.h"
#include "model/json.h"
#include "serving/checks.h"

#include <fnmatch.h>

static bool probe_file(const struct probe *probe, struct bid *bid, struct error *error)
{
    struct content content;
    if (!sniff(probe->source, &content, error))
        return false;
    /* A table has a magic number. A graph is told from its first fields alone. */
    if (content.kind == CONTENT_BUNDLE_INDEX || content.kind == CONTENT_V1_CHECKPOINT)
        bid->certainty = CERTAINTY_SURE;
    else if (content.kind != CONTENT_OTHER)
        bid->certainty = CERTAINTY_LIKELY;
    return true;
}

static bool version_of(const struct location *location, struct model_version *version,
                       struct error *error)
{
    return tf_location_version(location->store, location->own, version, error);
}

static bool copy_location(struct location *location, struct arena *arena, struct error *error)
{
    struct tf_location *copy = ARENA_NEW(arena, struct tf_location, 1, error);
    if (!copy || !tf_location_copy(copy, location->own, arena, error))
        return false;
    location->own = copy;
    return true;
}

static const struct tensor_set *tensors_of(const struct model *model, struct error *error)
{
    return model->tensors_are_constants ? graph_constants(model->default_graph, error)
                                        : &model->tensors;
}

static bool open_model(struct model *model, struct error *error)
{
    return tf_open(model, error) && open_keras_metadata(model, error);
}

static bool label(const struct model *model, const struct tensor_set *set,
                  struct tensor_label *labels, struct arena *arena, struct error *error)
{
    return model->tensors_are_constants || label_checkpoint(model, set, labels, arena, error);
}

static bool describe(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error)
{
    if (!model->default_graph)
        return true;
    if (model->default_graph->tensorflow_version.size)
        visit(context, "TensorFlow", model->default_graph->tensorflow_version);
    const struct keras_notes *notes = keras_notes(model, error);
    if (notes && keras_notes_version(notes).size)
        visit(context, "Keras", keras_notes_version(notes));
    AUTO(buffer_free) struct buffer sets = {0};
    meta_graphs_print_names(&sets, &model->graphs);
    visit(context, "Tag sets", buffer_span(&sets));
    return buffer_ok(&sets, error);
}

/* A checkpoint records nothing of its writer. */
static json_t *metadata(const struct model *model, struct error *error)
{
    json_t *object = json_object();
    if (model->default_graph && model->default_graph->tensorflow_version.size)
        object = json_with_member(object, SPAN("tensorflow_version"),
                                  json_name(model->default_graph->tensorflow_version));
    if (model->fingerprint_count)
        object = json_with_member(object, SPAN("fingerprint"),
                                  json_facts(model->fingerprint, model->fingerprint_count));
    return object || fail_memory(error) ? object : NULL;
}

/* Two saves of one model still share their object graph and whatever was not trained. */
static void note_different_saves(const struct tensor_set *set, struct problems *problems)
{
    size_t failed = 0;
    size_t not_empty = 0;
    for (size_t i = 0; i < problems_count(problems); i++)
        failed += problem_at(problems, i)->tensor &&
                  problem_at(problems, i)->code == problem_of_error(ERROR_CHECKSUM);
    for (size_t i = 0; i < set->count; i++)
        not_empty += set->tensors[i].elements != 0;
    if (failed >= 2 && 3 * failed >= 2 * not_empty)
        problems_report(problems, SEVERITY_NOTE, PROBLEM_DIFFERENT_SAVES, set->path,
                        "%zu of %zu checksums fail, so %s and its shards probably come from "
                        "different saves; copy them all again from one",
                        failed, failed > not_empty ? set->count : not_empty, set->path);
}

static bool check(const struct model *model, struct problems *problems, struct error *error)
{
    if (!tf_model_of(model)->files->checkpoint.is_v1)
        note_different_saves(&model->tensors, problems);
    return check_graphs(model, problems, error) && check_keras_notes(model, problems, error);
}

static bool owns_name(struct span name)
{
    static const char *const names[] = {"checkpoint",
                                        "saved_model.pb",
                                        "saved_model.pbtxt",
                                        KERAS_METADATA_NAME,
                                        "fingerprint.pb",
                                        "tfhub_module.pb",
                                        NULL};
    return span_among(name, names) || span_ends_with(name, INDEX_SUFFIX) ||
           span_ends_with(name, META_SUFFIX) || strip_shard_suffix(&name) ||
           span_starts_with(span_after_last(name, '.'), "ckpt-") || span_ends_with(name, ".ckpt");
}

static enum nesting nesting(const struct model *model)
{
    bool is_saved_model = !model->is_unreadable && tf_model_of(model)->kind == TF_SAVED_MODEL;
    return is_saved_model ? NESTING_CALLED : NESTING_UNKNOWN;
}

/* A SavedModel builds its own variables, and its keys differ from one export to the next. */
static enum load_rule loading(const struct model *model)
{
    bool has_objects = tensor_find(&model->tensors, SPAN(OBJECT_GRAPH_KEY));
    return has_objects && tf_model_of(model)->kind != TF_SAVED_MODEL ? LOADING_BY_ATTRIBUTE
                                                                     : LOADING_BY_NAME;
}

/* A checkpoint's prefix may be any name, but whoever gives another format's does not want one. */
static const struct writer *writer_for(const char *destination, const struct model *original)
{
    if (span_ends_with(span_of(destination), "/"))
        return original->config ? NULL : &saved_model_writer;
    if (fnmatch("*.ckpt", destination, FNM_CASEFOLD) == 0 || !formats_know_extension(destination))
        return &checkpoint_writer;
    return NULL;
}

static const struct serving_checks serving = {.find_version = find_served_version,
                                              .check_loading = check_loading};

const struct format tensorflow_format = {
    .name = "tensorflow",
    .title = "TensorFlow",
    .probe = probe_file,
    .open = open_model,
    .names = {.shared = WORDS("*.ckpt", "*.index", "*.pb", "*.pbtxt"), .others = WORDS("*.meta")},
    .folders = &tf_folder_rules,
    .owns_name = owns_name,
    .version = version_of,
    .copy_location = copy_location,
    .tensors = tensors_of,
    .label = label,
    .layers = saved_model_layers,
    .describe = describe,
    .metadata = metadata,
    .check = check,
    .serving = &serving,
    .nesting = nesting,
    .loading = loading,
    .writer_for = writer_for,
    .structure = object_graph_of,
};
