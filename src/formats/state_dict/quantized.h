/* Quantized weights in a state dict. No file marks them: they are known by the tensors beside them,
 * which hold their scales. */
#pragma once

#include "model/model.h"

/* Starts zeroed. */
struct quantized_weights {
    size_t scaled;      /* which have a `quantization` */
    size_t packed;      /* which are `undecoded` */
    struct span scheme; /* of the first that is packed; may be empty */
    bool *holds_scales; /* by a tensor's number; NULL if nothing is quantized */
};

/* Marks those of the model's tensors, which are also given as they may be changed. `settings` is a
 * config's quantization_config, or NULL. */
bool find_quantized(struct quantized_weights *found, struct model *model, struct tensor *tensors,
                    json_t *settings, struct error *error);

/* Takes the scales out of the weights. */
void label_scales(const struct quantized_weights *found, size_t count, struct tensor_label *labels);

void describe_quantized(const struct quantized_weights *found, fact_visitor *visit, void *context);
