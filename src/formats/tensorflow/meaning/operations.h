/* What TensorFlow's ops do with weights. */
#pragma once

#include "model/graph/dialect.h"

extern const struct op_rule tf_op_rules[];

/* As a dialect's `translate`. */
void tf_translate(struct node_reader *nodes, const struct vertex *vertex,
                  struct operation *operation);
