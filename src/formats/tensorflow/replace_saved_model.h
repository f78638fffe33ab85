/* Puts a new SavedModel in the place of an old one, which is deleted. */
#pragma once

#include "formats/writing/target.h"

/* The names that TensorFlow loads a graph by. */
#define LOADABLE_GRAPHS WORDS("saved_model.pb", "saved_model.pbtxt")

/* Fails if the edit may not write a folder at that path. Sets `*replaces` if a SavedModel is there.
 */
bool may_write_saved_model(const struct model_edit *edit, const char *path, bool *replaces,
                           struct error *error);

/* Swaps a folder that has its hidden name with the one that has its real name. */
bool exchange_folders(const struct output *output, struct error *error);

/* The graph goes first, so that what a kill leaves is no SavedModel. */
void remove_saved_model(const char *path);
