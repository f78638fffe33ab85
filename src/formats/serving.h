/* What TF Serving asks of a base directory, and of the model in it. Both of these report what
 * stands in its way, and fail only if they cannot run. */
#pragma once

#include "model/model.h"

/* Sets `*directory` to the version that Serving would load, or to NULL if none can be opened. */
bool find_served_version(struct store *store, const char *base, const char **directory,
                         struct problems *problems, struct arena *arena, struct error *error);

/* For a model that was opened from that directory: its file names, tags and warmup requests. */
bool check_loading(const struct model *model, struct problems *problems, struct error *error);
