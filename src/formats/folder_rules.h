/* Models that the names in a folder hold together, so that no probe of one file finds them: the
 * files of a checkpoint's prefix, a folder that is one model, a run that records its latest save.
 */
#pragma once

#include "model/format.h"

/* A format's answer to "which model does this stand for?" Starts zeroed. */
struct claim {
    /* Its path is NULL if there is no model. Its notice may then say, in whole sentences, what was
     * found instead. */
    struct location location;
    /* In place of a path: a file or folder below this one, which is to be located instead. The
     * notice says why. */
    const char *stand_in;
    bool has_ruin;      /* what was found instead is the rest of a destroyed model */
    bool lacks_weights; /* it describes a model that is not there, and perhaps never was */
};

static inline bool claim_is_made(const struct claim *claim)
{
    return claim->location.path || claim->stand_in;
}

struct named_model {
    struct location location;
    const char *name; /* in the folder; for the folder itself, what it is called beside others */
    bool is_folder;
    bool is_guess; /* its path is a file, and only a probe can tell whether that is a model */
};

/* What the names in a folder show. Starts zeroed. */
struct survey {
    struct buffer models; /* of struct named_model; some may be unfinished */
    /* The models do not tell what the folder stands for, and only `claim` does: a file in it
     * records a choice, or is part of a model that is not all there. */
    bool needs_claim;
};

static inline void survey_free(struct survey *survey)
{
    buffer_free(&survey->models);
}

/* Every member but `claim` and `survey` may be NULL. A location that they give without a format is
 * taken to be of their own. */
struct folder_rules {
    /* The model that a folder stands for, which may lie in it, below it or elsewhere. No other
     * model in or below the folder then counts. With `only_saves`, it looks only for what a trainer
     * saves again and again, and costs few reads. */
    bool (*claim)(const struct listing *folder, bool only_saves, struct claim *claim,
                  struct arena *arena, struct error *error);

    /* Asked of every folder that is searched, so it opens no tensor's file. */
    bool (*survey)(const struct listing *folder, struct survey *survey, struct arena *arena,
                   struct error *error);

    /* The model of a file that this format has won or none has, or of a path that names no file.
     * The location starts zeroed, and its path is left NULL if there is none. */
    bool (*resolve)(struct store *store, const char *path, struct location *location,
                    struct arena *arena, struct error *error);

    /* Whether the path is the prefix of a model's files. */
    bool (*is_prefix)(struct store *store, const char *path);

    /* Whether a file is by its name a part of a model, and so no model by itself. */
    bool (*owns_file)(const struct listing *folder, struct span name);

    /* Whether a folder is a part of `parent`, or a writer's temporary one. `parent` is the model
     * that the folder above it is, or NULL. */
    bool (*owns_folder)(const struct listing *above, struct span name,
                        const struct location *parent);

    /* If two files are by their names ranks of one save: what joins such files. Otherwise NULL. */
    const char *(*join_ranks)(const char *path, const char *other);

    /* Whether the writer has finished with a model of this format. */
    bool (*is_finished)(const struct location *location, const struct model_version *version,
                        bool *is_finished, struct error *error);
};

/* The name of a file in the folder that is named as a model of some format; or NULL. */
const char *model_file_in(const struct listing *folder);

/* For a model that is a folder. */
bool locate_as_folder(struct location *location, const char *folder, struct arena *arena,
                      struct error *error);

/* The same for a claim, whose notice then names any model that it passes over. */
bool claim_as_folder(struct claim *claim, const struct listing *folder, struct arena *arena,
                     struct error *error);

/* These ask the rules of every format, in the order of formats/all.c. */

/* The first claim to a model or a stand-in wins. Without one, the first notice is kept. */
bool formats_claim(struct store *store, const char *directory, bool only_saves, struct claim *claim,
                   struct arena *arena, struct error *error);

bool formats_survey(const struct listing *folder, struct survey *survey, struct arena *arena,
                    struct error *error);

/* Completes the location that a probe has given for the path, or finds one if it has no format. The
 * format is left NULL if there is no model. */
bool formats_resolve(const char *path, struct location *location, struct arena *arena,
                     struct error *error);

bool formats_is_prefix(struct store *store, const char *path);
bool formats_own_file(const struct listing *folder, struct span name);
bool formats_own_folder(const struct listing *above, struct span name,
                        const struct location *parent);
const char *formats_join_ranks(const char *path, const char *other);

/* Asks the location's own format. A model is finished unless that says otherwise. */
bool location_is_finished(const struct location *location, const struct model_version *version,
                          bool *is_finished, struct error *error);
