/* What Keras 2 notes in a SavedModel about each of its layers, models and metrics: JSON, in
 * keras_metadata.pb since TensorFlow 2.5, and before that in the graph of objects. */
#pragma once

#include "model/model.h"

#define KERAS_METADATA_NAME "keras_metadata.pb"

/* Holds that file open, if it is there, and reads none of it. */
bool open_keras_metadata(struct model *model, struct error *error);

struct keras_note {
    uint64_t object; /* its number in the graph of objects */
    bool is_model;
    bool is_metric;
    json_t *json;
};

/* The outermost model comes first. */
struct keras_notes {
    const struct keras_note *items;
    size_t count;
    json_t *all;      /* their JSON, as an array */
    const char *path; /* of the file that they are from */
};

/* Empty for a model that Keras did not save. */
const struct keras_notes *keras_notes(const struct model *model, struct error *error);

/* That of the Keras that saved the model, or empty. */
struct span keras_notes_version(const struct keras_notes *notes);

bool check_keras_notes(const struct model *model, struct problems *problems, struct error *error);
