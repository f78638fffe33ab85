/* What safetensors and PyTorch have in common: a model is one file of named tensors, or an index
 * and the shards that it names. */
#pragma once

#include "formats/state_dict/find_shards.h"
#include "formats/state_dict/quantized.h"
#include "model/model.h"

/* A model's `own` is this, or begins with it. */
struct state_dict {
    json_t *metadata;   /* an object */
    size_t shard_count; /* 0 without an index */
    struct quantized_weights quantized;
};

/* Each of these does the job of the member of struct format with that name. The model has to have
 * its `own` before the first. */
bool state_dict_open(const struct shard_format *format, struct model *model, struct error *error);
bool state_dict_describe(const struct model *model, fact_visitor *visit, void *context,
                         struct error *error);
json_t *state_dict_metadata(const struct model *model, struct error *error);
bool state_dict_check(const struct model *model, struct problems *problems, struct error *error);
