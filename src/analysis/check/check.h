/* Everything that can be found wrong with a model. These fail only if they cannot run. */
#pragma once

#include "analysis/check/findings.h"
#include "catalog/every.h"

bool check_model(const struct model *model, struct findings *findings, struct error *error);

/* The same for the model that a path has led to. The findings also get its notice. */
bool check_opened(const char *path, const struct model *model, struct findings *findings,
                  struct error *error);

/* For whatever the path means, even if it can hardly be opened. Of the options, only the tags and
 * the variant count. */
bool check_path(const char *path, const struct model_options *options, struct findings *findings,
                struct error *error);

/* For one of the models below a folder. */
bool check_listed(const struct listed_model *listed, const struct model_options *options,
                  struct findings *findings, struct error *error);
