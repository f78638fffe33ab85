#include "analysis/check/check_files.h"

#include <search.h>

static int path_order(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void free_paths(void **paths)
{
    tdestroy(*paths, leave_item);
}

static bool add_path(void **paths, const char *path, struct error *error)
{
    return tsearch(path, paths, path_order) || fail_memory(error);
}

bool check_files(const struct model *model, struct problems *problems, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct archive_faults faults;
    if (!store_archive_faults(model->location.store, model->location.path, &faults, &scratch,
                              error))
        return false;
    AUTO(free_paths) void *settled = NULL;
    for (size_t i = 0; i < problems_count(problems); i++) {
        const struct problem *problem = problem_at(problems, i);
        if (problem->severity == SEVERITY_ERROR && problem->file &&
            !add_path(&settled, problem->file, error))
            return false;
    }
    /* An archive that lies in another has a checksum there too. */
    for (size_t i = 0; i < model_file_count(model); i++) {
        for (const struct source *file = model_file(model, i);
             file && !tfind(file->path, &settled, path_order); file = file->outer) {
            if (source_verify(file, error))
                continue;
            bool is_told = faults.damage && faults.damage->code == error->code;
            if (!add_path(&settled, file->path, error) ||
                (!is_told && !problems_absorb(problems, file->path, error)))
                return false;
        }
    }
    return true;
}
