/* The files under a model's assets/ and assets.extra/.
 *
 * The daemon may have more rights than its readers, so it follows a symbolic link only to a file
 * that belongs to the model. Any other link is shown as a link, which a reader follows with its own
 * rights. */
#pragma once

#include "model/problems.h"
#include "store/store.h"

#define ASSETS_FOLDER "assets"
#define EXTRA_ASSETS_FOLDER "assets.extra"

struct asset {
    struct span name; /* its path in the model's directory, such as "assets/vocab.txt" */
    const struct source *source;
    const char *link;          /* an absolute target, if it is shown as a link */
    const struct fault *fault; /* if it is a file that cannot be opened */
    bool is_incidental;        /* its bytes tell nothing more of what the model computes */
};

struct assets {
    const struct asset *items; /* by name */
    size_t count;
};

/* Opens them all, so that nothing is looked up by path once the model is mounted. */
bool assets_load(struct assets *assets, struct store *store, const char *directory,
                 struct problems *problems, struct arena *arena, struct error *error);

/* Folds into a hash which assets there are. The directory may be NULL. */
bool assets_fold_version(uint64_t *hash, struct store *store, const char *directory,
                         struct error *error);

/* Whether a name from an archive can become an asset's path as it is. */
bool is_plain_path(struct span path);

static inline const struct asset *asset_find(const struct assets *assets, struct span name)
{
    return span_search(name, assets->items, assets->count, sizeof *assets->items);
}
