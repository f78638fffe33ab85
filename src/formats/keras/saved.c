#include "formats/keras/saved.h"

#include "formats/keras/legacy.h"
#include "formats/keras/numbered.h"
#include "model/names/labels.h"

struct keras_saved *keras_saved_new(struct model *model, struct error *error)
{
    struct keras_saved *saved = model->own = ARENA_NEW(&model->arena, struct keras_saved, 1, error);
    return saved && (saved->metadata = keep_json(json_object(), &model->arena, error)) ? saved
                                                                                       : NULL;
}

bool parse_or_report(struct model *model, struct span text, const char *path, json_t **value,
                     struct error *error)
{
    *value = text.size ? python_json_parse_shared(text, path, &model->arena, error) : NULL;
    return *value || !text.size || problems_absorb(&model->problems, path, error);
}

bool keras_saved_configure(struct model *model, struct error *error)
{
    struct keras_saved *saved = model->own;
    if (!saved->model_config)
        return true;
    saved->config = keras_config_read(saved->model_config, saved->training_config,
                                      saved->config_path, &model->arena, error);
    return saved->config || problems_absorb(&model->problems, saved->config_path, error);
}

int keras_major(const struct keras_saved *saved)
{
    struct span major = span_before(json_text(saved->metadata, "keras_version"), '.');
    return span_is(major, "1") ? 1 : span_is(major, "2") ? 2 : span_is(major, "3") ? 3 : 0;
}

bool keras_saved_label(const struct model *model, const struct tensor_set *set,
                       struct tensor_label *labels, struct arena *arena, struct error *error)
{
    const struct keras_saved *saved = model->own;
    if (has_legacy_weights(&saved->outline))
        return label_legacy_weights(&saved->outline, saved->config, set, labels, arena, error);
    return label_numbered_weights(&saved->outline, saved->config, keras_major(saved), set, labels,
                                  arena, error);
}

const struct layers *keras_saved_layers(const struct model *model, struct arena *arena,
                                        struct error *error)
{
    const struct keras_saved *saved = model->own;
    if (!saved->config)
        return ARENA_NEW(arena, struct layers, 1, error);
    const struct tensor_label *labels = model_labels(model, error);
    return labels ? keras_layers(saved->config, &model->tensors, labels, arena, error) : NULL;
}

bool keras_saved_describe(const struct model *model, fact_visitor *visit, void *context,
                          struct error *error)
{
    const struct keras_saved *saved = model->own;
    struct span version = json_text(saved->metadata, "keras_version");
    struct span date = json_text(saved->metadata, "date_saved");
    bool is_numbered = has_numbered_weights(&saved->outline);
    if (!saved->has_config && !is_numbered && !has_legacy_weights(&saved->outline))
        return true;
    visit(context, "Keras",
          version.size  ? version
          : is_numbered ? SPAN("not recorded; 2.13 or later")
                        : SPAN("not recorded"));
    if (date.size)
        visit(context, "Saved", date);
    /* A file that is cut may have lost its config. */
    if (saved->has_config || !model->tensors.incomplete)
        visit(context, "Holds",
              saved->has_config ? SPAN("a whole model")
                                : SPAN("only weights; loading them needs the model's code"));
    return true;
}

json_t *keras_saved_metadata(const struct model *model, struct error *error)
{
    return json_incref(((const struct keras_saved *)model->own)->metadata);
}

bool keras_saved_check(const struct model *model, struct problems *problems, struct error *error)
{
    const struct keras_saved *saved = model->own;
    bool is_in_model =
        saved->training_config == json_object_get(saved->model_config, "compile_config");
    return keras_check_code(saved->model_config, saved->config_path, problems, error) &&
           (is_in_model ||
            keras_check_code(saved->training_config, saved->config_path, problems, error));
}
