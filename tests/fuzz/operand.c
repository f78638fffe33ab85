#include "operand.h"

#include "catalog/locate.h"
#include "fuzz.h"

struct model *operand_open(struct folder *folder, const char *name)
{
    struct error error = {0};
    struct model_options options = {
        .verification = folder->flags & FOLDER_NO_VERIFY ? VERIFY_NEVER : VERIFY_AS_READ};
    budget_start_command();
    struct model *model = model_open_path(folder_path(folder, span_of(name)), &options, &error);
    if (model && model_tensors(model, &error))
        return model;
    require_explained(&error);
    model_release(&model);
    return NULL;
}
