#include "archive/zip.h"
#include "base/escape.h"
#include "base/path.h"
#include "formats/keras/formats.h"
#include "formats/keras/objects.h"
#include "formats/keras/saved.h"
#include "formats/keras/shards.h"

#define CONFIG "config.json"
#define METADATA "metadata.json"
#define WEIGHTS "model.weights.h5"
#define WEIGHTS_INDEX "model.weights.json"
#define EARLY_WEIGHTS "variables.h5" /* Keras 2.11 */
#define PICKLED_WEIGHTS "model.weights.npz"
#define LARGEST_METADATA MIB

/* Other tools write a config.json and a metadata.json beside their weights too. */
static bool is_keras_metadata(const struct source *source, struct arena *scratch)
{
    struct error ignored;
    return source && source->size <= LARGEST_METADATA &&
           json_object_get(python_json_read(source, scratch, &ignored), "keras_version");
}

/* Keras writes the metadata first, so that is what a cut file still has. A zip with shards is
 * opened as an archive. */
static bool probe_zip(const struct probe *probe, struct bid *bid, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct archive *zip = probe->zip;
    if (!zip)
        return true;
    const struct archive_member *metadata = archive_find(zip, SPAN(METADATA));
    if ((archive_find(zip, SPAN(WEIGHTS)) && archive_find(zip, SPAN(CONFIG))) ||
        (metadata && !archive_find(zip, SPAN(WEIGHTS_INDEX)) &&
         is_keras_metadata(archive_open(zip, metadata, &scratch, error), &scratch)))
        bid->certainty = CERTAINTY_SURE;
    return true;
}

static bool folder_has(struct store *store, const char *folder, const char *name)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    const char *path = path_join(folder, name, &scratch, &ignored);
    return path && store_has(store, path);
}

/* Damaged metadata counts too, or the weights would pass for a sound model with other names. */
static bool may_have_keras_metadata(const struct probe *probe, const char *folder)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    const char *path = path_join(folder, METADATA, &scratch, &ignored);
    const struct source *source = path ? store_open(probe->store, path, &scratch, &ignored) : NULL;
    if (!source || source->size > LARGEST_METADATA)
        return false;
    const json_t *metadata = python_json_read(source, &scratch, &ignored);
    return !metadata || json_object_get(metadata, "keras_version");
}

/* Each file of an unzipped model stands for its folder. */
static bool probe_file(const struct probe *probe, struct bid *bid, struct error *error)
{
    if (starts_as_zip(probe->head))
        return probe_zip(probe, bid, error);
    const char *path = probe->source->path;
    const char *index;
    if (!find_shard_index(probe, &index, error))
        return false;
    if (!span_among(span_of(path_name(index ? index : path)),
                    WORDS(CONFIG, WEIGHTS, WEIGHTS_INDEX)))
        return true;
    const char *folder = path_directory(path, probe->arena, error);
    if (folder && folder_has(probe->store, folder, CONFIG) &&
        (folder_has(probe->store, folder, WEIGHTS) ||
         folder_has(probe->store, folder, WEIGHTS_INDEX)) &&
        may_have_keras_metadata(probe, folder))
        *bid = (struct bid){CERTAINTY_SURE, folder, .whole_is_directory = true};
    return folder;
}

/* From the zip, or without one from the folder. */
static const struct source *open_part(struct model *model, const struct archive *zip,
                                      const char *name, struct error *error)
{
    if (!zip) {
        const char *path = path_join(model->location.path, name, &model->arena, error);
        return path ? model_open_file(model, path, error) : NULL;
    }
    const struct archive_member *member = archive_find(zip, span_of(name));
    if (member)
        return model_open_member(model, zip, member, error);
    error_set(error, ERROR_NOT_FOUND, "%s has no %s; save the model again, or " COPY_AGAIN,
              zip->source->path, name);
    return NULL;
}

/* Whatever fails in a zip that is cut follows from the cut, which has been reported. */
static bool absorb(struct model *model, const struct archive *zip, struct error *error)
{
    return zip && zip->fault ? error_is_permanent(error)
                             : problems_absorb(&model->problems, model->location.path, error);
}

static bool read_json(struct model *model, const struct archive *zip, const char *name,
                      json_t **value, struct error *error)
{
    const struct source *source = open_part(model, zip, name, error);
    json_t *read = source ? python_json_read_shared(source, &model->arena, error) : NULL;
    if (read)
        *value = read;
    return read || absorb(model, zip, error);
}

static bool read_weights(struct model *model, const struct archive *zip, struct error *error)
{
    struct keras_saved *saved = model->own;
    bool lacks_usual = zip ? !archive_find(zip, SPAN(WEIGHTS))
                           : !folder_has(model->location.store, model->location.path, WEIGHTS);
    if (zip && lacks_usual && archive_find(zip, SPAN(PICKLED_WEIGHTS)))
        return fail(error, ERROR_UNSUPPORTED,
                    "%s has its weights pickled in " PICKLED_WEIGHTS
                    "; load it in Keras and save it with model.save",
                    zip->source->path);
    const char *name = WEIGHTS;
    if (lacks_usual && !zip)
        name = WEIGHTS_INDEX;
    else if (lacks_usual && archive_find(zip, SPAN(EARLY_WEIGHTS)))
        name = EARLY_WEIGHTS;
    const struct source *source = open_part(model, zip, name, error);
    return source && load_weights(model, source, &saved->outline, error);
}

static bool read_parts(struct model *model, const struct archive *zip, struct error *error)
{
    struct keras_saved *saved = model->own;
    saved->has_config = true;
    saved->config_path = path_join(model->location.path, CONFIG, &model->arena, error);
    bool has_metadata = !zip || archive_find(zip, SPAN(METADATA)); /* Keras loads without it */
    if (!saved->config_path ||
        (has_metadata && !read_json(model, zip, METADATA, &saved->metadata, error)) ||
        !read_json(model, zip, CONFIG, &saved->model_config, error) ||
        !keras_separate_layers(saved->model_config, error))
        return false;
    saved->training_config = json_object_get(saved->model_config, "compile_config");
    if (!keras_saved_configure(model, error))
        return false;
    /* Without the weights, the layers are still worth showing. */
    if (!read_weights(model, zip, error)) {
        model->tensors.incomplete = true;
        model->tensors.count = 0;
        if (!saved->config && zip && zip->fault && error_is_permanent(error))
            return fail_with(error, zip->fault);
        if (!saved->config || !absorb(model, zip, error))
            return false;
    }
    if (saved->config && saved->config->has_unnamed_layers &&
        !(name_unnamed_layers(&saved->outline, saved->config, error) &&
          keras_saved_configure(model, error)))
        return false;
    return zip ? model_open_zipped_assets(model, zip, ASSETS_FOLDER "/", error)
               : model_open_assets(model, error);
}

static bool open_model(struct model *model, struct error *error)
{
    if (!keras_saved_new(model, error))
        return false;
    if (model->location.directory) {
        model->title = "Keras model, unzipped";
        return read_parts(model, NULL, error);
    }
    const struct source *source = model_open_file(model, model->location.path, error);
    const struct archive *zip = source ? zip_read(source, &model->arena, error) : NULL;
    if (!zip || !read_parts(model, zip, error))
        return false;
    if (zip->fault)
        problems_add_fault(&model->problems, source->path, zip->fault);
    return true;
}

static bool version_of(const struct location *location, struct model_version *version,
                       struct error *error)
{
    if (!location->directory)
        return fold_weights_version(location->store, location->path, version, error);
    AUTO(arena_free) struct arena scratch = {0};
    bool is_whole = folder_has(location->store, location->path, WEIGHTS);
    for (const char *const *name = WORDS(METADATA, CONFIG, is_whole ? WEIGHTS : WEIGHTS_INDEX);
         *name; name++) {
        const char *path = path_join(location->path, *name, &scratch, error);
        if (!path || !fold_weights_version(location->store, path, version, error))
            return false;
    }
    return assets_fold_version(&version->all, location->store, location->directory, error);
}

static bool check(const struct model *model, struct problems *problems, struct error *error)
{
    const struct keras_saved *saved = model->own;
    const char *path = model->location.path;
    if (span_ends_with(span_of(path), ".h5") || span_ends_with(span_of(path), ".hdf5"))
        problems_report(problems, SEVERITY_WARNING, PROBLEM_WRONG_FILE_NAME, path,
                        "%s is a zip and no HDF5 file, so Keras will not load it under that name; "
                        "rename it to end in .keras",
                        path);
    struct span version = json_text(saved->metadata, "keras_version");
    if (keras_major(saved) == 2)
        problems_report(problems, SEVERITY_NOTE, PROBLEM_NEEDS_TF_KERAS, path,
                        "%s was written by Keras %s, whose archives Keras 3 often cannot load; it "
                        "needs %s",
                        path, show(version).text,
                        span_starts_with(version, "2.11.")
                            ? "that very release"
                            : "tf-keras (tf_keras.models.load_model)");
    return keras_saved_check(model, problems, error);
}

const struct format keras_format = {
    .name = "keras",
    .title = "Keras model",
    .probe = probe_file,
    .open = open_model,
    .names = {.models = WORDS("*.keras")},
    .version = version_of,
    .label = keras_saved_label,
    .layers = keras_saved_layers,
    .describe = keras_saved_describe,
    .metadata = keras_saved_metadata,
    .check = check,
    .nesting = keras_nesting,
    .loading = keras_loading,
};
