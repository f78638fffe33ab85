#include "formats/hub/cache.h"

#include "base/escape.h"
#include "base/path.h"
#include "formats/hub/names.h"
#include "formats/registry.h"
#include "model/python_json.h"

#include <limits.h>

#define SNAPSHOTS "snapshots"
#define MAIN_REF "refs/main"
#define ENTRY_PREFIX "models--"

bool is_cache_entry(const struct listing *folder)
{
    if (!listing_has(folder, SNAPSHOTS) ||
        !(listing_has(folder, "refs") || listing_has(folder, "blobs")))
        return false;
    /* A folder with a model of its own is somebody's project. */
    for (size_t i = 0; i < folder->count; i++)
        if (formats_know_extension(folder->names[i].name.data))
            return false;
    return true;
}

bool is_cache_storage(const struct listing *above, struct span name)
{
    if (!span_is(name, "blobs"))
        return false;
    size_t first =
        span_lower_bound(SPAN(ENTRY_PREFIX), above->names, above->count, sizeof *above->names);
    bool has_entries =
        first < above->count && span_starts_with(above->names[first].name, ENTRY_PREFIX);
    return has_entries || is_cache_entry(above);
}

static bool read_commit(struct store *store, const char *path, struct span *commit,
                        struct arena *arena, struct error *error)
{
    const struct source *ref = store_open(store, path, arena, error);
    char *text = ref ? ARENA_NEW(arena, char, NAME_MAX, error) : NULL;
    if (!text)
        return false;
    struct span line = {.data = text, .size = MIN(ref->size, NAME_MAX)};
    if (!source_read(ref, 0, text, line.size, error))
        return false;
    *commit = span_before(span_before(without_byte_order_mark(line), '\n'), '\r');
    span_strip_suffix(commit, " ");
    return true;
}

/* A download by commit or by tag leaves no refs/main. */
static bool claim_only_snapshot(const struct listing *snapshots, struct claim *claim,
                                struct arena *arena, struct error *error)
{
    const struct listed_name *only = NULL;
    for (size_t i = 0; i < snapshots->count; i++) {
        if (!listing_is_directory(snapshots, &snapshots->names[i]))
            continue;
        if (only)
            return true;
        only = &snapshots->names[i];
    }
    claim->stand_in = only ? path_join(snapshots->directory, only->name.data, arena, error) : NULL;
    return !only || claim->stand_in;
}

static bool claim_named_snapshot(const struct listing *snapshots, const char *ref,
                                 struct claim *claim, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct span commit;
    if (!read_commit(snapshots->store, ref, &commit, &scratch, error))
        return false;
    const struct listed_name *named = listing_find(snapshots, commit, "");
    if (!named)
        return fail(error, ERROR_DAMAGED,
                    "%s names the snapshot \"%s\", which is missing; download the model again, or "
                    "name another snapshot",
                    ref, show(commit).text);
    claim->stand_in = path_join(snapshots->directory, named->name.data, arena, error);
    if (!claim->stand_in || snapshots->count == 1)
        return claim->stand_in;
    claim->location.notice =
        arena_printf(arena, error, "chose %s, which " MAIN_REF " names", claim->stand_in);
    return claim->location.notice;
}

bool claim_snapshot(const struct listing *entry, struct claim *claim, struct arena *arena,
                    struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct listing snapshots;
    const char *folder = path_join(entry->directory, SNAPSHOTS, &scratch, error);
    const char *ref = folder ? path_join(entry->directory, MAIN_REF, &scratch, error) : NULL;
    if (!ref || !store_list(entry->store, folder, &snapshots, &scratch, error))
        return false;
    if (!store_has(entry->store, ref))
        return claim_only_snapshot(&snapshots, claim, arena, error);
    return claim_named_snapshot(&snapshots, ref, claim, arena, error);
}
