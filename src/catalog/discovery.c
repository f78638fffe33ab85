#include "catalog/discovery.h"

#include "base/path.h"

void discovery_free(struct discovery *discovery)
{
    buffer_free(&discovery->found);
    buffer_free(&discovery->examined);
    buffer_free(&discovery->parts);
    buffer_free(&discovery->claimants);
    buffer_free(&discovery->empty_folders);
    arena_free(&discovery->arena);
}

bool pass_over(struct discovery *discovery, struct error *error)
{
    if (!error_is_permanent(error))
        return error_is_in_files_or_disk(error);
    return discovery->failure || (discovery->failure = arena_fault(&discovery->arena, error));
}

static bool holds_all_found(const struct discovery *discovery, const char *directory)
{
    const struct discovered *found = BUFFER_ITEMS(&discovery->found, struct discovered);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->found, struct discovered); i++)
        if (!path_is_within(found[i].location.path, directory))
            return false;
    return true;
}

const char *wrapped_claimant(const struct discovery *discovery)
{
    const char *const *claimants = BUFFER_ITEMS(&discovery->claimants, const char *);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->claimants, const char *); i++)
        if (holds_all_found(discovery, claimants[i]))
            return claimants[i];
    return NULL;
}
