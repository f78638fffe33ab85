#include "formats/orbax/orbax.h"

#include "formats/orbax/check.h"
#include "formats/orbax/folders.h"
#include "formats/orbax/roles.h"
#include "formats/orbax/step.h"

static bool describe(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error)
{
    const struct orbax_save *save = model->own;
    if (save->items.size)
        visit(context, "Items", save->items);
    if (save->unread_items.size)
        visit(context, "Not read", save->unread_items);
    return true;
}

static json_t *metadata(const struct model *model, struct error *error)
{
    const struct orbax_save *save = model->own;
    return json_incref(save->metadata);
}

const struct format orbax_format = {
    .name = "orbax",
    .title = "Orbax checkpoint",
    .probe = orbax_probe,
    .open = step_open,
    .folders = &orbax_folder_rules,
    .owns_name = orbax_owns_name,
    .version = orbax_version,
    .label = orbax_label,
    .describe = describe,
    .metadata = metadata,
    .check = orbax_check,
};
