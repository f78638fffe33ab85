#include "formats/hub/write_assets.h"

#include "formats/hub/assets.h"
#include "formats/hub/names.h"
#include "formats/hub/pipeline.h"
#include "formats/registry.h"

/* Each tokenizer has names of its own for its files. */
static const char *const needed_names[] = {
    "*.codes",     "*.jinja",      "*.model",      "*.py",        "*.spm",         "*.tiktoken",
    "*.tokenizer", "*config.json", "*vocab*.json", "*vocab*.txt", "config_*.json", "LICENSE*",
    "NOTICE*",     "README*",      "USE_POLICY*",  NULL};

static const char *const quantizer_names[] = {"*quant*config.json", NULL};

static bool is_needed_folder(const struct model *model, struct span folder)
{
    if (!folder.size || span_contains_any(folder, WORDS("chat_templates", "tokenizer")))
        return true;
    return is_pipeline(model) &&
           json_object_getn(model->config->settings, folder.data, folder.size);
}

bool goes_into_copy(const struct model_edit *edit, const struct asset *asset)
{
    const struct model *model = edit->model;
    struct span within = path_in_folder(asset);
    struct span name = span_after_last(within, '/');
    struct weights_name weights;
    if (is_in_module_folder(within))
        return true;
    if (!is_needed_folder(model, span_parent(within)))
        return false;
    /* from_pretrained adds an adapter that lies beside a model. */
    if (parse_weights_name(name, &weights))
        return weights.library == &peft_library &&
               !span_ends_with(span_of(model->config->path), peft_library.config_name);
    if (edit->cast_dtype && is_named_as(quantizer_names, name.data))
        return false;
    return is_loaded_file(name) || is_named_as(needed_names, name.data);
}

void note_assets(struct model_edit *edit)
{
    const struct model *model = edit->model;
    AUTO(buffer_free) struct buffer left_out = {0};
    size_t count = 0;
    for (size_t i = 0; i < model->assets.count; i++) {
        const struct asset *asset = &model->assets.items[i];
        if (!goes_into_copy(edit, asset))
            list_for_message(&left_out, count++, path_in_folder(asset).data);
        else if (asset->fault)
            edit_note(edit, "a file is left out: %s", asset->fault->message);
        else if (asset->link)
            edit_note(edit, "%s stays a link to %s, which is not among the model's own files",
                      path_in_folder(asset).data, asset->link);
    }
    if (count)
        edit_note(edit, "these files are left out, since from_pretrained does not need them: %s",
                  buffer_text(&left_out));
}
