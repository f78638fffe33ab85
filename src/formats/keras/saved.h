/* What the keras and hdf5 formats share: a model's `own`, and what follows from it. */
#pragma once

#include "formats/hdf5/listing.h"
#include "formats/keras/config.h"

struct keras_saved {
    struct hdf5_outline outline;
    json_t *metadata; /* never NULL */
    json_t *model_config;
    json_t *training_config;
    const char *config_path;
    bool has_config; /* even if it cannot be read */
    const struct keras_config *config;
};

struct keras_saved *keras_saved_new(struct model *model, struct error *error);

/* Reads model_config and training_config. Damage goes to the model's problems. */
bool keras_saved_configure(struct model *model, struct error *error);

/* Parses JSON, if there is any. Damage goes to the model's problems, and leaves `*value` NULL. */
bool parse_or_report(struct model *model, struct span text, const char *path, json_t **value,
                     struct error *error);

/* Of the Keras that wrote it; 0 if it does not say. */
int keras_major(const struct keras_saved *saved);

/* The functions of struct format. */
bool keras_saved_label(const struct model *model, const struct tensor_set *set,
                       struct tensor_label *labels, struct arena *arena, struct error *error);
const struct layers *keras_saved_layers(const struct model *model, struct arena *arena,
                                        struct error *error);
bool keras_saved_describe(const struct model *model, fact_visitor *visit, void *context,
                          struct error *error);
json_t *keras_saved_metadata(const struct model *model, struct error *error);
bool keras_saved_check(const struct model *model, struct problems *problems, struct error *error);
