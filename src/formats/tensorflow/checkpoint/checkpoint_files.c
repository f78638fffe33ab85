#include "formats/tensorflow/checkpoint/checkpoint_files.h"

#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/checkpoint/table.h"

#include <dirent.h>

/* The count in the name of the first file that is stem + infix + a shard's number. */
static unsigned count_shards(const struct listing *listing, struct span stem, const char *infix,
                             const struct listed_name **first)
{
    size_t at = span_lower_bound(stem, listing->names, listing->count, sizeof *listing->names);
    for (; at < listing->count && span_has_prefix(listing->names[at].name, stem); at++) {
        struct span name = listing->names[at].name;
        unsigned count = strip_shard_suffix(&name);
        if (count && name.size >= stem.size && span_is(span_from(name, stem.size), infix)) {
            *first = &listing->names[at];
            return count;
        }
    }
    return 0;
}

/* Leaves the prefix NULL if the listing holds no checkpoint under that stem. */
static bool describe(const struct listing *listing, struct span stem,
                     struct checkpoint_files *files, struct arena *arena, struct error *error)
{
    const struct listed_name *table = listing_find(listing, stem, INDEX_SUFFIX);
    const struct listed_name *shard = NULL;
    *files = (struct checkpoint_files){.is_v1 = !table};
    files->shard_count = count_shards(listing, stem, table ? DATA_SUFFIX : "", &shard);
    if (!table)
        table = shard ? shard : listing_find(listing, stem, "");
    if (!table || listing_is_directory(listing, table))
        return true;
    const char *name = arena_copy(arena, stem, error);
    return name && (files->table = path_join(listing->directory, table->name.data, arena, error)) &&
           (files->prefix = path_join(listing->directory, name, arena, error));
}

bool checkpoint_at(struct store *store, const char *prefix, struct checkpoint_files *files,
                   struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct span stem = span_of(path_name(prefix));
    const char *directory = path_directory(prefix, &scratch, error);
    struct listing listing;
    *files = (struct checkpoint_files){0};
    if (!directory || !store_list(store, directory, &listing, &scratch, error))
        return error->code == ERROR_NOT_FOUND;
    if (!listing_find(&listing, stem, INDEX_SUFFIX))
        strip_shard_suffix(&stem);
    return describe(&listing, stem, files, arena, error);
}

/* A V1 file has no extension of its own. This spares opening the logs and images of a run. */
static bool may_be_v1_file(const struct listing *listing, struct span name)
{
    if (span_is(name, "checkpoint") || span_ends_with(name, META_SUFFIX) ||
        span_contains(name, ".temp") || span_contains(name, ".tmp"))
        return false;
    return !span_contains(name, ".") || span_contains(name, "ckpt") ||
           listing_find(listing, name, META_SUFFIX);
}

/* The stem of the checkpoint that a name stands for; each checkpoint has one such name. */
static bool names_checkpoint(const struct listing *listing, const struct listed_name *entry,
                             struct span *stem)
{
    *stem = entry->name;
    if (entry->type == DT_DIR)
        return false;
    if (span_strip_suffix(stem, INDEX_SUFFIX))
        return true;
    bool is_shard = strip_shard_suffix(stem);
    if (listing_find(listing, *stem, INDEX_SUFFIX) || span_ends_with(*stem, DATA_SUFFIX))
        return false;
    if (!is_shard)
        return may_be_v1_file(listing, *stem);
    struct span previous = entry > listing->names ? entry[-1].name : SPAN("");
    return !strip_shard_suffix(&previous) || !span_equal(previous, *stem);
}

bool checkpoints_in(const struct listing *listing, struct buffer *found, struct arena *arena,
                    struct error *error)
{
    for (size_t i = 0; i < listing->count; i++) {
        struct span stem;
        struct checkpoint_files files;
        if (!names_checkpoint(listing, &listing->names[i], &stem))
            continue;
        if (!describe(listing, stem, &files, arena, error))
            return false;
        if (files.prefix)
            BUFFER_PUSH(found, files);
    }
    return buffer_ok(found, error);
}

bool checkpoint_has_footer(struct store *store, const struct checkpoint_files *files,
                           bool *has_footer, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct source *source = store_open(store, files->table, &scratch, error);
    *has_footer = false;
    return (source && table_has_footer(source, has_footer, error)) || error_is_permanent(error) ||
           error->code == ERROR_CHANGED;
}

const char *checkpoint_shard_path(const struct checkpoint_files *files, unsigned shard,
                                  unsigned count, struct arena *arena, struct error *error)
{
    if (files->is_v1 && !count)
        return files->table;
    return arena_printf(arena, error, "%s%s" SHARD_FORMAT, files->prefix,
                        files->is_v1 ? "" : DATA_SUFFIX, shard, count);
}
