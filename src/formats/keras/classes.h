/* What Keras's built-in layers call their weights and their sublayers. */
#pragma once

#include "formats/keras/config.h"
#include "tensor/tensor.h"

#define MOST_OWN_WEIGHTS 10

/* The name of a wrapper's weight that is its layer's, saved a second time. */
#define WRAPPED_KERNEL "wrapped_kernel"

/* By its name in snake case, as files have it. NULL unless it is built in and has weights. */
const struct layer_class *class_named(struct span snake_name);

/* Whether it is known to have no sublayers. Takes NULL. */
bool class_is_simple(const struct layer_class *class);

/* What is known of one layer's own weights. */
struct own_weights {
    const struct tensor *tensors[MOST_OWN_WEIGHTS]; /* by number; NULL where one was not listed */
    size_t count;
    bool may_be_more;
    json_t *settings; /* or NULL */
    int keras_major;  /* 0 if unknown */
};

/* Names those that are the same however the layer was set up, and leaves the others NULL. */
void name_own_weights(const struct layer_class *class, const struct own_weights *weights,
                      const char *names[MOST_OWN_WEIGHTS]);

struct sublayer {
    const char *attribute;
    /* If it has a class, the config does not describe it and its owner's settings apply. Otherwise
     * the name, if there is one, is a prefix for that in the config. */
    const char *class_name;
    const char *name;
    bool is_unnamed_in_keras2; /* which builds it within its owner's scope */
};

/* What the class keeps under that attribute, or NULL. */
const struct sublayer *class_sublayer(const struct layer_class *class, struct span attribute);

/* For a sublayer whose owner's class is unknown: its own, if a built-in layer keeps one of that
 * very name under that very attribute. */
const struct layer_class *class_of_part(struct span attribute, struct span name);
