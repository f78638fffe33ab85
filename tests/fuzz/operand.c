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

void operand_visit_pairs(struct span input, pair_visitor *visit)
{
    budget_start_input();
    AUTO(folder_remove) struct folder folder = folder_write(input);
    AUTO(model_release) struct model *a = operand_open(&folder, "model");
    for (const char *const *name = WORDS("other", "model"); a && *name; name++) {
        AUTO(model_release) struct model *b = operand_open(&folder, *name);
        if (b)
            visit(a, b, folder.flags, strcmp(*name, "model") == 0);
    }
}
