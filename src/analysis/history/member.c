#include "analysis/history/member.h"

#include "analysis/history/checkpoint.h"
#include "catalog/discover.h"
#include "catalog/locate.h"

bool weigh_model(const struct location *location, double *bytes, struct error *error)
{
    struct model *model = model_open(location, &(struct model_options){0}, error);
    struct open_checkpoint *checkpoint = model ? checkpoint_list(model, error) : NULL;
    bool is_weighed = checkpoint || error_is_in_files_or_disk(error);
    *bytes = checkpoint ? (double)checkpoint->bytes : 0;
    checkpoint_close(checkpoint);
    return is_weighed;
}

/* A trainer's folder for one step holds the optimizer and the random state beside the model. Fails,
 * leaving the error as it was, unless one model there has most of the weights. */
static bool locate_heaviest(struct store *store, const char *path, struct location *location,
                            struct arena *arena, struct error *error)
{
    AUTO(discovery_free) struct discovery discovery = {store};
    struct error ignored;
    const struct location *heaviest = NULL;
    double most = 0;
    double total = 0;
    if (!discover(&discovery, path, &ignored))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&discovery.found, struct discovered); i++) {
        const struct location *next =
            &BUFFER_ITEMS(&discovery.found, struct discovered)[i].location;
        double bytes;
        if (!weigh_model(next, &bytes, &ignored))
            return false;
        heaviest = bytes > most ? next : heaviest;
        most = MAX(most, bytes);
        total += bytes;
    }
    return heaviest && most > 0.9 * total && location_copy(location, heaviest, arena, error);
}

bool locate_member(struct store *store, const char *path, struct run_member *member,
                   struct arena *arena, struct error *error)
{
    *member = (struct run_member){path};
    if (locate(store, path, &member->location, arena, error) ||
        (error->code == ERROR_AMBIGUOUS &&
         locate_heaviest(store, path, &member->location, arena, error))) {
        /* Any file of a checkpoint stands for it. */
        if (span_starts_with(span_of(path), member->location.path))
            member->name = member->location.path;
        return true;
    }
    member->location.path = path;
    return error_is_in_files_or_disk(error) && error->code != ERROR_AMBIGUOUS &&
           store_has(store, path) &&
           (member->failure = arena_copy(arena, span_of(error->message), error));
}
