#include "formats/hub/config.h"

#include "base/limits.h"
#include "base/path.h"
#include "formats/hub/names.h"
#include "formats/hub/sizes.h"
#include "io/file.h"
#include "io/lfs.h"
#include "model/json.h"
#include "model/python_json.h"

static json_t *parse(const struct source *source, struct arena *arena, struct error *error)
{
    if (source->size > LIMIT_FOLDER_CONFIG_BYTES) {
        error_set_limit(error, source->path, LIMIT_FOLDER_CONFIG_BYTES, "bytes");
        return NULL;
    }
    if (!file_remember(source, error) || !refuse_lfs_pointer(source, error))
        return NULL;
    json_t *settings = python_json_read(source, arena, error);
    if (!settings || json_is_object(settings))
        return settings;
    error_set(error, ERROR_DAMAGED, "%s is damaged: its JSON is no object; " COPY_AGAIN,
              source->path);
    return NULL;
}

struct model_config *config_read(struct store *store, const char *directory, const char *name,
                                 struct arena *arena, struct error *error)
{
    struct model_config *config = ARENA_NEW(arena, struct model_config, 1, error);
    if (!config)
        return NULL;
    config->path = path_join(directory, name, arena, error);
    if (!config->path)
        return NULL;
    config->source = store_open(store, config->path, arena, error);
    config->settings = config->source ? parse(config->source, arena, error) : NULL;
    if (config->settings)
        return config;
    config->fault = arena_fault(arena, error);
    return config->fault ? config : NULL;
}

struct span weights_named_by(const struct model_config *config)
{
    struct span name = json_text(config->settings, "transformers_weights");
    return is_plain_path(name) ? name : SPAN("");
}

/* The code is never that of a lost shard, which would keep the tensors from being copied. */
bool config_adopt(struct model *model, struct model_config *config, struct error *error)
{
    model->config = config;
    model_add_side_file(model, config->source);
    if (config->fault) {
        enum error_code code = config->fault->code == ERROR_LIMIT ? ERROR_LIMIT : ERROR_DAMAGED;
        problems_report(&model->problems, SEVERITY_WARNING, problem_of_error(code), config->path,
                        "%s", config->fault->message);
    }
    return model_watch(model, config->path, error);
}

bool config_find(struct model *model, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct store *store = model->location.store;
    struct span name = span_of(path_name(model->location.path));
    struct weights_name parsed = {.library = &transformers_library};
    bool has_usual_name = parse_weights_name(name, &parsed);
    const char *config_name = parsed.library->config_name;
    const char *folder = path_directory(model->location.path, &scratch, error);
    const char *path = folder ? path_join(folder, config_name, &scratch, error) : NULL;
    if (!path)
        return false;
    if (!store_has(store, path))
        return !has_usual_name || model_watch(model, path, error);
    if (!has_usual_name) {
        const struct model_config *beside =
            config_read(store, folder, config_name, &scratch, error);
        if (!beside || !span_equal(weights_named_by(beside), name))
            return beside;
    }
    struct model_config *config = config_read(store, folder, config_name, &model->arena, error);
    return config && config_adopt(model, config, error);
}

/* NULL unless exactly one has such a name. */
static const struct tensor *only_tensor(const struct tensor_set *set, const char *const *endings)
{
    const struct tensor *found = NULL;
    for (size_t i = 0; i < set->count; i++) {
        if (!ends_in_any(set->tensors[i].key, endings))
            continue;
        if (found)
            return NULL;
        found = &set->tensors[i];
    }
    return found;
}

/* Older configs leave the setting out if it is true. */
void config_find_ties(struct model *model)
{
    struct model_config *config = model->config;
    enum tie tie = config ? stated_tie(config->settings) : TIE_NO;
    const struct tensor *table = tie != TIE_NO ? only_tensor(&model->tensors, token_tables) : NULL;
    if (!table)
        return;
    const struct tensor *head = only_tensor(&model->tensors, WORDS("lm_head.weight"));
    if (!head)
        config->table_as_head = table;
    if (head && tie == TIE_YES && tensor_type_compare(head, table) == 0) {
        config->tied[0] = table;
        config->tied[1] = head;
    }
}

json_t *quantization_settings(const struct model_config *config)
{
    json_t *top = config ? config->settings : NULL;
    json_t *places[] = {json_object_get(top, "quantization_config"),
                        json_object_get(text_settings(top), "quantization_config"),
                        json_object_get(top, "compression_config")};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (json_is_object(places[i]))
            return places[i];
    return NULL;
}
