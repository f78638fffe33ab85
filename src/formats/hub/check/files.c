#include "formats/hub/check/files.h"

#include "base/path.h"
#include "formats/hub/assets.h"
#include "formats/hub/names.h"
#include "io/lfs.h"
#include "model/python_json.h"

#define LARGEST_PARSED MIB /* a larger one is a vocabulary, which the tokenizer's check reads */

static bool require_loadable(struct store *store, const char *name, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct span path = span_of(name);
    const struct source *file = store_open(store, name, &scratch, error);
    if (!file || !refuse_lfs_pointer(file, error))
        return false;
    if (!file->size && span_ends_with_any(path, WORDS(".json", ".model")))
        return fail(error, ERROR_DAMAGED, "%s is an empty file; " COPY_AGAIN, file->path);
    if (!span_ends_with(path, ".json") || file->size > LARGEST_PARSED)
        return true;
    return python_json_read(file, &scratch, error);
}

static bool is_reported(const struct problems *problems, const char *path)
{
    for (size_t i = 0; i < problems_count(problems); i++) {
        const struct problem *problem = problem_at(problems, i);
        if (problem->severity != SEVERITY_NOTE && problem->file && strcmp(problem->file, path) == 0)
            return true;
    }
    return false;
}

bool check_loaded_files(const struct model *model, struct problems *problems, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *folder = path_directory(model->config->path, &scratch, error);
    for (size_t i = 0; folder && i < model->assets.count; i++) {
        const struct asset *asset = &model->assets.items[i];
        if (asset->is_incidental || !is_loaded_file(span_after_last(asset->name, '/')))
            continue;
        const char *path = path_join(folder, path_in_folder(asset).data, &scratch, error);
        if (!path)
            return false;
        if (require_loadable(model->location.store, path, error))
            continue;
        if (!error_is_permanent(error))
            return false;
        if (!is_reported(problems, path))
            problems_report(problems, SEVERITY_WARNING, problem_of_error(error->code), path, "%s",
                            error->message);
    }
    return folder;
}

bool check_lost_config(const struct model *model, struct problems *problems, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct location *location = &model->location;
    struct weights_name name;
    if (!parse_weights_name(span_of(path_name(location->path)), &name) ||
        name.library != &transformers_library)
        return true;
    const char *folder = path_directory(location->path, &scratch, error);
    const char *sign = folder ? path_join(folder, "generation_config.json", &scratch, error) : NULL;
    if (sign && store_has(location->store, sign))
        problems_report(problems, SEVERITY_WARNING, PROBLEM_MISSING_ASSET, location->path,
                        "%s has a generation_config.json beside it, but no " CONFIG_NAME ", which "
                        "from_pretrained needs; copy that from the same save",
                        location->path);
    return sign;
}
