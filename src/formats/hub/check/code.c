#include "formats/hub/check/code.h"

#include "base/escape.h"
#include "base/path.h"
#include "formats/hub/assets.h"
#include "formats/hub/config.h"
#include "formats/hub/names.h"
#include "formats/registry.h"
#include "model/json.h"

/* The first string in a value, however deep. The parser has bounded that. */
static struct span first_text(json_t *value)
{
    struct span text = span_of_json(value);
    for (size_t i = 0; !text.size && i < json_array_size(value); i++)
        text = first_text(json_array_get(value, i));
    void *member = json_object_iter(value);
    for (; !text.size && member; member = json_object_iter_next(value, member))
        text = first_text(json_object_iter_value(member));
    return text;
}

static void note_import(struct span name, const char *path, struct problems *problems)
{
    if (name.size)
        problems_report(problems, SEVERITY_NOTE, PROBLEM_PYTHON_CODE, path,
                        "%s makes from_pretrained import %s, which is the model's own Python; "
                        "allow that with trust_remote_code only if you trust its author",
                        path, show(name).text);
}

static void note_named_code(json_t *settings, const char *path, struct problems *problems)
{
    json_t *pipeline_class = json_object_get(settings, "_class_name");
    note_import(first_text(json_object_get(settings, "auto_map")), path, problems);
    note_import(first_text(json_object_get(settings, "custom_pipelines")), path, problems);
    note_import(span_of_json(json_array_get(pipeline_class, 0)), path, problems);
}

/* A pipeline's index may give a module in a part's folder as that part's library. */
static bool is_library_of_part(const struct model *model, struct span within)
{
    struct span part = span_parent(within);
    struct span module = span_after_last(within, '/');
    const json_t *entry = json_object_getn(model->config->settings, part.data, part.size);
    return span_strip_suffix(&module, ".py") &&
           span_equal(module, span_of_json(json_array_get(entry, 0)));
}

static bool check_other_config(const struct model *model, const char *folder, const char *within,
                               struct problems *problems, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct model_config *config =
        config_read(model->location.store, folder, within, &scratch, error);
    if (config)
        note_named_code(config->settings, config->path, problems);
    return config;
}

/* A Trainer that resumes unpickles its state, and transformers an adapter beside the weights. */
static bool is_unpickled(const struct model *model, struct span within)
{
    struct span name = span_after_last(within, '/');
    if (is_in_module_folder(within))
        return span_is(name, "pytorch_model.bin");
    if (span_is(within, "adapter_model.bin"))
        return !folder_asset(model, "adapter_model.safetensors");
    return name.size == within.size && formats_is_companion(name);
}

static bool gather_findings(struct store *store, const struct source *source,
                            struct problems *findings, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct location location;
    struct bid bid;
    if (!formats_probe(store, source, &location, &bid, &scratch, error))
        return false;
    if (!location.format)
        return fail(error, ERROR_UNSUPPORTED, "its format is unknown");
    struct model_options options = {.verification = VERIFY_NEVER, .is_inner = true};
    AUTO(model_release) struct model *pickle = model_open(&location, &options, error);
    return pickle && (!location.format->check || location.format->check(pickle, findings, error));
}

static bool check_pickle(struct store *store, const char *path, struct problems *problems,
                         struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(problems_free) struct problems findings = {0};
    const struct source *source = store_open(store, path, &scratch, error);
    if (!source)
        return error_is_permanent(error);
    if (!gather_findings(store, source, &findings, error)) {
        if (!error_is_permanent(error))
            return false;
        problems_report(problems, SEVERITY_NOTE, PROBLEM_PYTHON_CODE, path,
                        "%s would be unpickled, and smfs cannot tell what it imports; load it only "
                        "if you trust its author, or delete it",
                        path);
    }
    for (size_t i = 0; i < problems_count(&findings); i++)
        if (problem_at(&findings, i)->code == PROBLEM_PYTHON_CODE)
            problems_add(problems, *problem_at(&findings, i));
    return problems_ok(&findings, error);
}

static bool check_asset(const struct model *model, struct span within, struct problems *problems,
                        struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *folder = path_directory(model->config->path, &scratch, error);
    const char *path = folder ? path_join(folder, within.data, &scratch, error) : NULL;
    if (!path)
        return false;
    if (is_library_of_part(model, within))
        note_import(within, model->config->path, problems);
    if (is_unpickled(model, within))
        return check_pickle(model->location.store, path, problems, error);
    bool may_name_code =
        span_ends_with_any(within, WORDS("tokenizer_config.json", "processor_config.json"));
    return !may_name_code || check_other_config(model, folder, within.data, problems, error);
}

bool check_code(const struct model *model, struct problems *problems, struct error *error)
{
    note_named_code(model->config->settings, model->config->path, problems);
    for (size_t i = 0; i < model->assets.count; i++)
        if (!check_asset(model, path_in_folder(&model->assets.items[i]), problems, error))
            return false;
    return true;
}
