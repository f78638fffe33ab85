#include "formats/hub/check/check.h"

#include "formats/hub/check/code.h"
#include "formats/hub/check/files.h"
#include "formats/hub/check/fit.h"
#include "formats/hub/check/tokenizer.h"
#include "model/python_json.h"

/* To open the tensors it was only a warning, but no library builds a model without its config. */
static void make_error_of_damage(const struct model_config *config, struct problems *problems)
{
    struct problem *items = BUFFER_ITEMS(&problems->items, struct problem);
    for (size_t i = 0; i < problems_count(problems); i++)
        if (items[i].code == problem_of_error(ERROR_DAMAGED) && items[i].file &&
            strcmp(items[i].file, config->path) == 0)
            items[i].severity = SEVERITY_ERROR;
}

static bool check_encoding(const struct source *config, struct problems *problems,
                           struct error *error)
{
    char bytes[sizeof BYTE_ORDER_MARK - 1];
    struct span head = {.data = bytes, .size = MIN(config->size, sizeof bytes)};
    if (!source_read_step(config, 0, bytes, head.size, error))
        return false;
    if (span_is(head, BYTE_ORDER_MARK))
        problems_report(problems, SEVERITY_WARNING, PROBLEM_UNLOADABLE, config->path,
                        "%s starts with a byte order mark, which from_pretrained refuses; save it "
                        "as UTF-8 without one",
                        config->path);
    return true;
}

static bool check_tensors(const struct model *model, struct problems *problems, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct tensor_set *set = &model->tensors;
    struct tensor_path *items = ARENA_NEW(&scratch, struct tensor_path, set->count, error);
    if (!items)
        return false;
    for (size_t i = 0; i < set->count; i++)
        items[i] = (struct tensor_path){.path = set->tensors[i].key, .tensor = &set->tensors[i]};
    struct stored_weights weights = {
        .items = items, .count = set->count, .is_incomplete = set->incomplete};
    return check_fit(model->config->settings, model->config->path, weights, problems, error) &&
           check_tokenizer(model, weights, problems, error);
}

bool check_folder(const struct model *model, struct problems *problems, struct error *error)
{
    const struct model_config *config = model->config;
    if (!config)
        return check_lost_config(model, problems, error);
    if (!check_code(model, problems, error))
        return false;
    if (!config->settings) {
        make_error_of_damage(config, problems);
        return true;
    }
    return check_encoding(config->source, problems, error) &&
           check_tensors(model, problems, error) && check_loaded_files(model, problems, error);
}
