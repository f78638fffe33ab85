/* Opens whichever of a graph, a checkpoint and assets a TensorFlow model has. */
#pragma once

#include "formats/tensorflow/location.h"
#include "formats/tensorflow/sniff.h"
#include "model/model.h"

/* A model's `own`. */
struct tf_model {
    const struct tf_location *files;
    enum tf_kind kind;      /* by content, where that differs from what the names promise */
    struct content content; /* of the graph's file */
    const char *keras_path; /* of keras_metadata.pb, if there is one */
    const struct source *keras_file; /* NULL unless that could be opened */
};

static inline const struct tf_model *tf_model_of(const struct model *model)
{
    return model->own;
}

bool tf_open(struct model *model, struct error *error);
