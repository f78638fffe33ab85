/* Names the weights of a .keras or .weights.h5 file.
 *
 * There, each object has a group "vars" with its weights numbered from 0. The object's own group is
 * named after the attribute that holds it, or within a list after its class and a count. */
#pragma once

#include "formats/hdf5/listing.h"
#include "formats/keras/config.h"

bool has_numbered_weights(const struct hdf5_outline *outline);

/* The config may be NULL, and Keras's major version 0. */
bool label_numbered_weights(const struct hdf5_outline *outline, const struct keras_config *config,
                            int keras_major, const struct tensor_set *set,
                            struct tensor_label *labels, struct arena *arena, struct error *error);
