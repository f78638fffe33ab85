/* TensorStore's OCDBT database: a manifest, and a B+tree whose nodes lie in data files. */
#pragma once

#include "formats/orbax/key_store.h"

/* Fills the store with the latest version of the database in its folder. A damaged node becomes the
 * store's loss, and costs only the keys below it. `manifest` is NULL if it is missing. */
bool ocdbt_list(struct key_store *store, const struct source *manifest, struct error *error);
