/* A Keras config as a tree of layers. It covers Keras 1 to 3, whose configs differ in details. */
#pragma once

#include "formats/keras/keras.h"
#include "model/json.h"

#define NO_ROW SIZE_MAX

struct keras_layer {
    struct span name;
    struct span path; /* with the names of the nested models around it; empty for the root */
    struct span class_name;
    struct span snake_class; /* as files of weights have it: "PReLU" is "p_re_lu" */
    json_t *entry;           /* holds the class, the settings and the links to other layers */
    json_t *settings;        /* what Keras calls its config; may be NULL */
    bool is_model;
    bool is_built_in; /* rather than a user's class, which may have the same name */
    bool is_trainable;
    bool is_unnamed; /* as a user's class may leave it in a Sequential; its class stands in */
    size_t row;      /* in layers.tsv; NO_ROW for a model, or within a wrapper */
    const struct keras_layer *twin; /* an earlier one that is described alike: perhaps the same */

    struct keras_layer *parent;
    struct keras_layer *children; /* a model's layers, or stacked cells */
    size_t child_count;
    struct keras_layer *wrapped; /* a wrapper's layer, or a recurrent layer's cell */
    struct keras_layer *backward;
};

struct keras_config {
    struct keras_layer root;
    struct keras_layer **rows;
    size_t row_count;
    struct keras_layer **by_name; /* all but the root: by name, and then by path */
    size_t count;
    json_t *training;
    bool has_unnamed_layers;
};

/* Layers that are described alike may be one value in shared JSON. This gives each its own, so that
 * it can be given a name. */
bool keras_separate_layers(json_t *value, struct error *error);

/* Writes into the JSON the names that its unnamed layers have elsewhere in the file, if the others
 * agree. `names` are those of the model's own layers in order, perhaps without its input. */
bool keras_name_in_order(json_t *model, const struct span *names, size_t count,
                         struct error *error);

bool keras_set_name(json_t *entry, struct span name, struct error *error);

/* The layer directly within the parent that has that name, or NULL. */
const struct keras_layer *keras_child(const struct keras_config *config,
                                      const struct keras_layer *parent, struct span name);

/* The only row at any depth within the model that has that name, or NULL. */
const struct keras_layer *keras_descendant(const struct keras_config *config,
                                           const struct keras_layer *model, struct span name);

/* A list, or the items of a tuple or shape, which some writers wrap in an object. */
json_t *keras_items(json_t *value);

/* Whether a Python module belongs to Keras or TensorFlow. */
bool is_keras_module(struct span module);

/* "scope/name", or just the name in an empty scope. Its data is NULL if memory runs out. */
struct span join_names(struct span scope, struct span name, struct arena *arena,
                       struct error *error);
