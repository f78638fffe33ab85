#include "model/format.h"

bool location_copy(struct location *copy, const struct location *location, struct arena *arena,
                   struct error *error)
{
    *copy = *location;
    const char **texts[] = {&copy->path, &copy->directory, &copy->notice};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i] && !(*texts[i] = arena_copy(arena, span_of(*texts[i]), error)))
            return false;
    return !copy->own || copy->format->copy_location(copy, arena, error);
}

bool location_version(const struct location *location, struct model_version *version,
                      struct error *error)
{
    *version = (struct model_version){0};
    if (location->format->version)
        return location->format->version(location, version, error);
    struct stat status;
    version->has_all_shards = version_fold(&version->all, location->store, location->path, &status);
    version->mtime = status.st_mtim;
    return true;
}
