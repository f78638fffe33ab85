/* The requests that TF Serving runs before it takes a model into service. */
#pragma once

#include "model/model.h"

/* Reports whatever in the model's warmup file would stop it from loading. Without a graph, the
 * requests are not held against signatures. */
bool check_warmup(const struct model *model, const struct meta_graph *graph,
                  struct problems *problems, struct error *error);

/* The same for the file's content; the error is what Serving would meet. */
bool warmup_read(const struct source *source, const struct meta_graph *graph, struct error *error);
