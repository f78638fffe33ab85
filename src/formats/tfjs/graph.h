/* The graph of a graph model: TensorFlow's GraphDef and SignatureDef, written as JSON. */
#pragma once

#include "model/model.h"

/* `root` is the whole model.json, and must live as long as the model. */
bool tfjs_read_graph(struct model *model, json_t *root, const struct source *source,
                     struct error *error);
