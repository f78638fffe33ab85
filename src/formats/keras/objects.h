/* The objects of a file of numbered weights, and which layer of the config each one is. */
#pragma once

#include "formats/hdf5/listing.h"
#include "formats/keras/classes.h"

struct keras_object {
    struct span path;        /* of its group, with slashes */
    struct span stored_name; /* newer files have it */
    struct keras_object *parent;
    struct span list; /* the path from the parent to the list that holds it; empty if none does */
    struct span leaf; /* its attribute, or in a list its class and count */
    const struct keras_layer *layer; /* NULL if the config does not show which it is */

    /* For those who name it. */
    struct span name;
    enum role role;
    const struct layer_class *class;
    struct own_weights weights;
    const char *weight_names[MOST_OWN_WEIGHTS];
};

struct keras_objects {
    struct keras_object *items; /* by path, so the model is first and each follows its parent */
    size_t count;
    const struct keras_config *config;
};

bool objects_find(struct keras_objects *objects, const struct hdf5_outline *outline,
                  const struct keras_config *config, struct arena *arena, struct error *error);

/* The object whose "vars" that group is, or NULL; also if memory runs out, as `scratch` shows. */
struct keras_object *object_of_group(const struct keras_objects *objects, struct span group,
                                     struct buffer *scratch);

/* Writes the stored names of the config's unnamed layers into its JSON, to be read again. */
bool name_unnamed_layers(const struct hdf5_outline *outline, const struct keras_config *config,
                         struct error *error);
