/* -o layout=pytorch */
#pragma once

#include "model/model.h"

/* Replaces `*model`, which is one of Keras or TensorFlow, by its weights as torch.nn wants them. */
bool port_to_pytorch(struct model **model, struct error *error);
