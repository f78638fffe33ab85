#include "catalog/examine.h"

#include "base/interrupt.h"
#include "base/path.h"
#include "formats/folder_rules.h"

#include <dirent.h>
#include <strings.h>

/* This spares opening the logs and samples of a run, which grow all the time, and a data set. */
static bool is_unlikely_name(struct span name)
{
    static const char *const extensions[] = {
        "txt",  "log",  "out",     "md",       "csv",       "tsv",       "jsonl", "yaml", "yml",
        "xml",  "html", "py",      "pyc",      "js",        "ipynb",     "jpg",   "jpeg", "png",
        "gif",  "bmp",  "svg",     "pdf",      "wav",       "mp3",       "mp4",   "flac", "tmp",
        "part", "lock", "parquet", "tfrecord", "tfrecords", "crdownload"};
    struct span extension = span_after_last(name, '.');
    for (size_t i = 0; extension.size < name.size && i < COUNT_OF(extensions); i++)
        if (strcasecmp(extension.data, extensions[i]) == 0)
            return true;
    return span_contains(name, "tfevents") || span_contains(name, ".tmp");
}

static bool may_name_model(const struct discovery *discovery, const struct listing *listing,
                           struct span name)
{
    if (name.data[0] == '.')
        return false;
    return discovery->is_thorough || !(is_unlikely_name(name) || formats_own_file(listing, name));
}

/* As in a snapshot of the Hugging Face cache that was copied without its blobs. */
static bool note_broken_link(struct discovery *discovery, const struct listing *listing,
                             const struct listed_name *entry, struct error *error)
{
    const char *path = path_join(listing->directory, entry->name.data, &discovery->arena, error);
    if (!path)
        return false;
    struct examined file = {
        .path = span_of(path),
        .identity.foreign = {.code = ERROR_DAMAGED,
                             .message = "a link that leads to no file; copy the folder again, with "
                                        "cp -rL"}};
    BUFFER_PUSH(&discovery->examined, file);
    return true;
}

static bool note_part(struct discovery *discovery, const struct listing *listing,
                      const struct listed_name *entry, struct error *error)
{
    if (!discovery->notes_parts || !formats_own_file(listing, entry->name))
        return true;
    const char *path = path_join(listing->directory, entry->name.data, &discovery->arena, error);
    BUFFER_PUSH(&discovery->parts, path);
    return path && buffer_ok(&discovery->parts, error);
}

static bool fold_entry(uint64_t *stamp, const struct listing *listing,
                       const struct listed_name *entry, const char **path, struct arena *arena,
                       struct error *error)
{
    struct stat status;
    if (!(*path = path_join(listing->directory, entry->name.data, arena, error)))
        return false;
    version_fold(stamp, listing->store, *path, &status);
    return true;
}

static bool recall(const struct discovery *earlier, struct examined *file)
{
    const struct examined *before =
        earlier ? span_search(file->path, earlier->examined.data,
                              BUFFER_COUNT(&earlier->examined, struct examined), sizeof *file)
                : NULL;
    if (before && before->stamp == file->stamp)
        file->identity = before->identity;
    return before && before->stamp == file->stamp;
}

static bool examine(struct discovery *discovery, struct examined *file, struct error *error)
{
    struct location *location = &file->identity.location;
    struct arena *arena = &discovery->arena;
    if (recall(discovery->earlier, file))
        return !location->format || location_copy(location, location, arena, error);
    if (identify(discovery->store, file->path.data, &file->identity, arena, error) &&
        (!location->format || formats_resolve(file->path.data, location, arena, error)))
        return true;
    file->identity = (struct identity){0};
    file->stamp += !error_is_permanent(error); /* so that it is tried again */
    return pass_over(discovery, error);
}

bool examine_files(struct discovery *discovery, const struct listing *listing, struct error *error)
{
    /* What a file is part of depends on the indexes beside it, which are JSON. */
    AUTO(arena_free) struct arena scratch = {0};
    uint64_t indexes = 0;
    const char *path;
    for (size_t i = 0; i < listing->count; i++)
        if (span_ends_with(listing->names[i].name, ".json") &&
            !fold_entry(&indexes, listing, &listing->names[i], &path, &scratch, error))
            return false;

    for (size_t i = 0; i < listing->count; i++) {
        const struct listed_name *entry = &listing->names[i];
        if (!note_part(discovery, listing, entry, error))
            return false;
        if (!may_name_model(discovery, listing, entry->name))
            continue;
        if (!listing_is_file(listing, entry)) {
            bool is_broken_link = entry->type == DT_LNK && !listing_is_directory(listing, entry);
            if (is_broken_link && !note_broken_link(discovery, listing, entry, error))
                return false;
            continue;
        }
        struct examined file = {.stamp = indexes};
        if (!keep_going(error) ||
            !fold_entry(&file.stamp, listing, entry, &path, &discovery->arena, error))
            return false;
        file.path = span_of(path);
        if (!examine(discovery, &file, error))
            return false;
        BUFFER_PUSH(&discovery->examined, file);
    }
    return buffer_ok(&discovery->examined, error);
}
