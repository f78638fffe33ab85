#include "base/escape.h"
#include "formats/hdf5/superblock.h"
#include "formats/keras/dialects.h"
#include "formats/keras/formats.h"
#include "formats/keras/legacy.h"
#include "formats/keras/numbered.h"
#include "formats/keras/saved.h"
#include "formats/keras/shards.h"
#include "formats/state_dict/find_shards.h"
#include "model/json.h"

#define ROOT SPAN("")

static bool probe_file(const struct probe *probe, struct bid *bid, struct error *error)
{
    if (superblock_find(probe->head).is_found) {
        bid->certainty = CERTAINTY_CONTAINER;
        return find_shard_index(probe, &bid->whole, error);
    }
    bid->certainty = starts_as_shard_index(probe->head) ? CERTAINTY_SURE : CERTAINTY_NONE;
    return true;
}

/* The root's attributes come first. */
static bool read_metadata(struct keras_saved *saved, struct error *error)
{
    const struct hdf5_outline *outline = &saved->outline;
    for (size_t i = 0; i < outline->attribute_count && !outline->attributes[i].group.size; i++) {
        const struct hdf5_attribute *attribute = &outline->attributes[i];
        if (!attribute->text.size ||
            span_among(attribute->name, WORDS("model_config", "training_config", "layer_names")))
            continue;
        json_auto_t *same = json_with_member(json_incref(saved->metadata), attribute->name,
                                             json_name(attribute->text));
        if (!same)
            return fail_memory(error);
    }
    return true;
}

static bool name_layers(const struct keras_saved *saved, struct error *error)
{
    AUTO(buffer_free) struct buffer names = {0};
    struct span all = hdf5_text(&saved->outline, SPAN("model_weights"), "layer_names");
    struct span name;
    for (size_t at = 0; all.size && span_next_part(all, '\0', &at, &name);)
        BUFFER_PUSH(&names, name);
    return buffer_ok(&names, error) && keras_separate_layers(saved->model_config, error) &&
           keras_name_in_order(saved->model_config, BUFFER_ITEMS(&names, struct span),
                               BUFFER_COUNT(&names, struct span), error);
}

/* Or -1, if it is not named as NAME_00000.weights.h5 is. */
static int64_t shard_number(const char *path)
{
    struct span stem = span_of(path);
    if (!span_strip_suffix(&stem, ".weights.h5"))
        return -1;
    struct span digits = span_after_last(stem, '_');
    uint64_t number;
    return digits.size == 5 && span_to_decimal(digits, &number) ? (int64_t)number : -1;
}

/* Only the first shard has the model's own group. Nothing in that one tells whether more follow. */
static void note_if_shard(struct model *model, const struct hdf5_outline *outline, const char *path)
{
    bool has_start =
        span_search(SPAN("vars"), outline->groups, outline->group_count, sizeof(struct span));
    int64_t number = shard_number(path);
    if (number < 0 || (number > 0 && has_start) || !has_numbered_weights(outline))
        return;
    model->tensors.incomplete = true;
    report_lone_shard(&model->problems, SEVERITY_ERROR, path, ".weights.json");
}

static bool open_file(struct model *model, struct error *error)
{
    struct keras_saved *saved = keras_saved_new(model, error);
    const struct source *source =
        saved ? model_open_file(model, model->location.path, error) : NULL;
    if (!source || !load_weights(model, source, &saved->outline, error))
        return false;
    const struct hdf5_outline *outline = &saved->outline;
    if (has_legacy_weights(outline) || has_numbered_weights(outline))
        model->title = "Keras HDF5";
    note_if_shard(model, outline, source->path);
    if (!model->tensors.incomplete)
        report_missing_variables(outline, &model->tensors, &model->problems);
    struct span config = hdf5_text(outline, ROOT, "model_config");
    saved->config_path = source->path;
    saved->has_config = config.size;
    return read_metadata(saved, error) &&
           parse_or_report(model, config, source->path, &saved->model_config, error) &&
           parse_or_report(model, hdf5_text(outline, ROOT, "training_config"), source->path,
                           &saved->training_config, error) &&
           name_layers(saved, error) && keras_saved_configure(model, error);
}

static bool version_of(const struct location *location, struct model_version *version,
                       struct error *error)
{
    return fold_weights_version(location->store, location->path, version, error);
}

static void check_keras2(const struct keras_saved *saved, const char *path,
                         struct problems *problems)
{
    struct span version = json_text(saved->metadata, "keras_version");
    struct span layer = keras3_first_refused(saved->model_config);
    struct span loss = keras3_refused_loss(saved->training_config);
    if (layer.size)
        problems_report(problems, SEVERITY_NOTE, PROBLEM_NEEDS_TF_KERAS, path,
                        "%s was written by Keras %s, and Keras 3 refuses its %s layer; it needs "
                        "tf-keras (tf_keras.models.load_model)",
                        path, show(version).text, show(layer).text);
    else if (loss.size)
        problems_report(problems, SEVERITY_NOTE, PROBLEM_NEEDS_TF_KERAS, path,
                        "%s was written by Keras %s, and Keras 3 refuses its loss %s; load it with "
                        "compile=False, or with tf-keras",
                        path, show(version).text, show(loss).text);
}

/* Keras 3 goes by the extension. */
static bool check(const struct model *model, struct problems *problems, struct error *error)
{
    const struct keras_saved *saved = model->own;
    const char *path = model->location.path;
    if (span_ends_with(span_of(path), ".keras"))
        problems_report(problems, SEVERITY_WARNING, PROBLEM_WRONG_FILE_NAME, path,
                        "%s is an HDF5 file and no zip, so Keras 3 will not load it under that "
                        "name; rename it to end in %s",
                        path, has_numbered_weights(&saved->outline) ? ".weights.h5" : ".h5");
    if (keras_major(saved) == 2)
        check_keras2(saved, path, problems);
    return keras_saved_check(model, problems, error);
}

static const char *recognize(struct span head)
{
    return span_starts_with(head, "\x89HDF\r\n") ? "an HDF5 file, such as a Keras .h5" OPEN_IT
                                                 : NULL;
}

const struct format hdf5_format = {
    .name = "hdf5",
    .title = "HDF5",
    .probe = probe_file,
    .open = open_file,
    .names = {.models = WORDS("*.h5", "*.hdf5"),
              .others = WORDS("*.hdf"),
              .shards = WORDS("*.weights.h5", "*-of-*")},
    .recognize = recognize,
    .version = version_of,
    .label = keras_saved_label,
    .layers = keras_saved_layers,
    .describe = keras_saved_describe,
    .metadata = keras_saved_metadata,
    .check = check,
    .nesting = keras_nesting,
    .loading = keras_loading,
};
