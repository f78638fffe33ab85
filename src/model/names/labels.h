/* What each of a model's tensors is called by its owner, and what it is for. */
#pragma once

#include "model/model.h"
#include "model/names/tensor_paths.h"

/* One for each of model_tensors. Fails if what records the names is damaged, since any other names
 * would be wrong. */
const struct tensor_label *model_labels(const struct model *model, struct error *error);

/* The same, but after such damage gives no names, and roles as the keys alone suggest. For tables
 * that list every tensor, never for choosing or pairing any. */
const struct tensor_label *model_labels_for_display(const struct model *model, struct error *error);

/* Every tensor but the copies, by its name; or by its path, if its name is missing or shared. */
const struct name_index *by_name_index(const struct model *model, struct error *error);
const struct tensor_paths *by_name_paths(const struct model *model, struct error *error);

/* What the views show: by key, or by name if the model was opened so. */
const struct name_index *shown_index(const struct model *model, struct error *error);
const struct tensor_paths *shown_paths(const struct model *model, struct error *error);

const char *role_name(enum role role);
