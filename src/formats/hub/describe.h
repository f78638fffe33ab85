/* What a summary says of a config. Each takes NULL for it. */
#pragma once

#include "model/model.h"

/* The model's class and its main sizes; or an adapter's rank, alpha, targets and base. */
void describe_architecture(const struct model_config *config, fact_visitor *visit, void *context);

/* "CLIPTextModel, 12 layers, hidden 768, ", or as much of that as is known. */
void print_architecture_briefly(struct buffer *out, const struct model_config *config);
