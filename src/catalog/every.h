/* Every model below a folder, for a command that reports on each. */
#pragma once

#include "catalog/discovery.h"
#include "model/model.h"

struct listed_model {
    const char *name; /* its path below the folder */
    struct location location;
    const struct fault *fault; /* if it is what is left of a model, and has only a path */
};

/* Starts zeroed. */
struct every_model {
    struct buffer items; /* of struct listed_model */
    const char *notice;  /* what was left out; or NULL */
    struct discovery discovery;
};

void every_model_free(struct every_model *all);

/* Those that a collection would show, and then the destroyed ones. Fails if there are none. */
bool list_every_model(struct every_model *all, const char *path,
                      const struct model_options *options, struct error *error);
