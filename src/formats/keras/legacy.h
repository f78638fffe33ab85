/* The .h5 of Keras 1 and 2, which Keras 3 still writes: a group for each layer, with an attribute
 * that lists its variables. */
#pragma once

#include "formats/hdf5/listing.h"
#include "formats/keras/config.h"

bool has_legacy_weights(const struct hdf5_outline *outline);

/* The config may be NULL. */
bool label_legacy_weights(const struct hdf5_outline *outline, const struct keras_config *config,
                          const struct tensor_set *set, struct tensor_label *labels,
                          struct arena *arena, struct error *error);

/* Reports each group that holds fewer variables than it lists, as after an interrupted save. */
void report_missing_variables(const struct hdf5_outline *outline, const struct tensor_set *set,
                              struct problems *problems);
