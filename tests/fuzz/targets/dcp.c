/* A distributed checkpoint, in a folder as folder.h describes it. Only smtool check opens the
 * copies among its pieces, so that runs too. */
#include "catalog/locate.h"
#include "folder.h"
#include "whole_tree.h"

static bool check_save(const char *path, struct error *error)
{
    AUTO(problems_free) struct problems problems = {0};
    AUTO(model_release)
    struct model *model = model_open_path(path, &(struct model_options){0}, error);
    if (!model)
        return false;
    const struct format *format = model->location.format;
    return !format->check || format->check(model, &problems, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {0};
    budget_start_input();
    AUTO(folder_remove) struct folder folder = folder_write(span_of_input(data, size));
    fuzz_tree(folder.path, folder.flags & FOLDER_NO_VERIFY ? VERIFY_NEVER : VERIFY_SMALL_FIRST);
    budget_start_operation();
    if (!check_save(folder.path, &error))
        require_explained(&error);
    return 0;
}
