/* The other files in the folder of a model that has a config. */
#pragma once

#include "model/model.h"

/* Makes them the model's assets. It reads none of them, and one that cannot be opened is no problem
 * of the model's. Call it once the model has opened its own files. */
bool open_folder_assets(struct model *model, struct error *error);

/* An asset's path in the model's folder. */
static inline struct span path_in_folder(const struct asset *asset)
{
    return span_from(asset->name, strlen(ASSETS_FOLDER "/"));
}

/* By its path in the model's folder; or NULL. */
const struct asset *folder_asset(const struct model *model, const char *path);
