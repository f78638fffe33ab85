#include "model/format.h"

#include "archive/zip.h"

bool probe_start(struct probe *probe, struct arena *storage, struct error *error)
{
    probe->head = (struct span){probe->head_bytes, MIN(probe->source->size, PROBE_HEAD_SIZE)};
    if (!source_read_step(probe->source, 0, probe->head_bytes, probe->head.size, error))
        return false;
    if (!starts_as_zip(probe->head))
        return true;
    probe->zip = zip_read(probe->source, storage, error);
    return probe->zip || error_is_permanent(error);
}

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
