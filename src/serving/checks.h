/* What TF Serving asks of a base directory, and of the model in it. */
#pragma once

#include "model/model.h"

/* The format that Serving loads provides these. Both report what stands in Serving's way, and fail
 * only if they cannot run. */
struct serving_checks {
    /* Sets `*directory` to the version that Serving would load, or to NULL if none can be opened.
     */
    bool (*find_version)(struct store *store, const char *base, const char **directory,
                         struct problems *problems, struct arena *arena, struct error *error);

    /* For a model that was opened from that directory: its file names, tags and warmup requests. */
    bool (*check_loading)(const struct model *model, struct problems *problems,
                          struct error *error);
};
