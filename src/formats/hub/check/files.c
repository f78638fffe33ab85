#include "formats/hub/check/files.h"

#include "base/path.h"
#include "formats/hub/names.h"
#include "io/lfs.h"
#include "model/python_json.h"

#define LARGEST_PARSED MIB /* a larger one is a vocabulary, which the tokenizer's check reads */

static bool require_loadable(const struct source *file, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct span path = span_of(file->path);
    if (!refuse_lfs_pointer(file, error))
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
    for (size_t i = 0; i < model->assets.count; i++) {
        const struct asset *asset = &model->assets.items[i];
        const struct source *file = asset->source;
        if (!file || asset->is_incidental || !is_loaded_file(span_of(path_name(file->path))) ||
            require_loadable(file, error))
            continue;
        if (!error_is_permanent(error))
            return false;
        if (!is_reported(problems, file->path))
            problems_report(problems, SEVERITY_WARNING, problem_of_error(error->code), file->path,
                            "%s", error->message);
    }
    return true;
}
