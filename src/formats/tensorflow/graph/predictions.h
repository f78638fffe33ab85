/* Guesses where the model ends in a training graph. A loss is arithmetic that holds what the model
 * gives, which depends on variables, against labels, which do not. */
#pragma once

#include "model/graph/links.h"

struct training_nodes {
    bool *is_loss; /* by node: it is a part of one */
    bool *is_prediction;
    bool has_loss_op; /* one that serves for nothing else */
};

bool find_training_nodes(struct training_nodes *found, const struct body *body, struct arena *arena,
                         struct error *error);
