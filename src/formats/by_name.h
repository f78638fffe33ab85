/* Models that the names of their files hold together, so that no probe of one file finds them: a
 * checkpoint's prefix, a SavedModel, a run with its state file. One format has such models, and
 * provides these. */
#pragma once

#include "model/format.h"

/* A file that this format wins still has to go through by_name_locate. */
extern const struct format *const by_name_format;

/* The model that a folder, a file or a prefix stands for. If there is none, the location's format
 * is left NULL, and its notice may say in whole sentences what was found instead. */
bool by_name_locate(struct store *store, const char *path, struct location *location,
                    struct arena *arena, struct error *error);

/* The path of the save that a folder stands for, or NULL. Costs few reads. */
bool by_name_choose(struct store *store, const char *directory, const char **chosen,
                    struct arena *arena, struct error *error);

/* Whether the path is the prefix of a checkpoint's files. */
bool by_name_is_prefix(struct store *store, const char *path);

struct named_model {
    struct location location;
    const char *name; /* in the folder; for the folder itself, what it is called beside others */
    bool is_folder;
    bool is_guess; /* its path is a file, and only a probe can tell whether that is a model */
};

/* Appends a struct named_model for each that a folder's names suggest. No tensor's file is opened,
 * so some may be unfinished. */
bool by_name_list(const struct listing *listing, struct buffer *found, struct arena *arena,
                  struct error *error);

/* Whether a file is by its name a part of such a model, and so no model by itself. */
bool by_name_owns_file(const struct listing *listing, struct span name);

/* The same for a folder, which may also be a writer's temporary one. */
bool by_name_owns_folder(struct span name, bool lies_in_model);

/* Whether its writer has finished with it. True for any other format's model. */
bool by_name_is_finished(const struct location *location, const struct model_version *version,
                         bool *is_finished, struct error *error);
