/* Weights that Keras has split: NAME.weights.json, and NAME_00000.weights.h5 and so on. */
#pragma once

#include "formats/hdf5/listing.h"
#include "model/model.h"

bool starts_as_shard_index(struct span head);

/* Sets `*index` to the path of the index that the file belongs to, or to NULL. */
bool find_shard_index(const struct probe *probe, const char **index, struct error *error);

/* Folds the file into the version, and if it is an index its shards too. */
bool fold_weights_version(struct store *store, const char *path, struct model_version *version,
                          struct error *error);

/* Lists an HDF5 file, or the shards of an index, into the model's tensors and the outline. */
bool load_weights(struct model *model, const struct source *source, struct hdf5_outline *outline,
                  struct error *error);
