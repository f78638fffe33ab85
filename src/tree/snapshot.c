#include "tree/snapshot.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "base/path.h"
#include "catalog/locate.h"
#include "formats/folder_rules.h"
#include "tree/latest.h"

#include <unistd.h>

#define LATEST "latest"

/* Renaming the shards and writing the index take milliseconds. */
#define SAVE_WAIT_SECONDS 0.3
#define POLL_MICROSECONDS 5000

void snapshot_free(struct snapshot *snapshot)
{
    arena_free(&snapshot->arena);
    buffer_free(&snapshot->entries);
}

struct scan {
    struct snapshot *snapshot;
    const struct named_source *source;
    snapshot_memory *remembered;
    void *context;
    double deadline;
};

static bool is_taken(const struct discovered *all, size_t count, const struct discovered *self,
                     struct buffer *name)
{
    const struct discovered *same = span_search(buffer_span(name), all, count, sizeof *all);
    buffer_add_char(name, '/');
    size_t below = span_lower_bound(buffer_span(name), all, count, sizeof *all);
    bool is_folder = below < count && span_starts_with(all[below].name, buffer_text(name));
    name->size -= !name->failed;
    return (same && same != self) || is_folder;
}

/* A checkpoint may be named like a folder beside it, and either may be named like the link. */
static bool choose_path(struct scan *scan, const struct discovered *all, size_t count,
                        const struct discovered *self, struct span *path, struct error *error)
{
    AUTO(buffer_free) struct buffer name = {0};
    buffer_add_span(&name, self->name);
    for (size_t number = 2; !name.failed && is_taken(all, count, self, &name); number++) {
        name.size = self->name.size;
        buffer_printf(&name, "~%zu", number + (size_t)(self - all) * (number > 2));
    }
    const char *text = buffer_text(&name);
    bool like_link = span_is(span_before(span_of(text), '/'), LATEST);
    const char *folder = scan->source->name;
    path->data = arena_printf(&scan->snapshot->arena, error, "%s%s%s%s", folder, *folder ? "/" : "",
                              like_link ? "%6C" : "", text + like_link);
    path->size = path->data ? strlen(path->data) : 0;
    return path->data && buffer_ok(&name, error);
}

static bool examine(struct snapshot_entry *entry, const struct snapshot_entry *before,
                    bool *is_ready, struct error *error)
{
    struct model_version *version = &entry->version;
    if (!location_version(&entry->location, version, error))
        return false;
    *is_ready = true;
    if (before && before->version.all == version->all) {
        entry->may_be_torn = before->may_be_torn;
        return true;
    }
    /* A save changes both the index and the shards, one after the other. */
    entry->may_be_torn = version->shard_is_ahead;
    if (before && version->index && version->shards) {
        bool same_index = before->version.index == version->index;
        bool same_shards = before->version.shards == version->shards;
        entry->may_be_torn |= before->may_be_torn ? same_index : same_index != same_shards;
    }
    return location_is_finished(&entry->location, version, is_ready, error);
}

static bool add_model(struct scan *scan, struct snapshot_entry *entry, struct error *error)
{
    const struct snapshot_entry *before = scan->remembered(scan->context, entry->path);
    if (before && before->kind != MEMBER_MODEL)
        before = NULL;
    bool is_ready;
    while (examine(entry, before, &is_ready, error)) {
        bool is_being_saved = before && !before->may_be_torn && (!is_ready || entry->may_be_torn);
        if (!is_being_saved || seconds_now() > scan->deadline) {
            if (is_ready)
                BUFFER_PUSH(&scan->snapshot->entries, *entry);
            return true;
        }
        usleep(POLL_MICROSECONDS);
    }
    return false;
}

static bool add_link(struct scan *scan, size_t first, const char *chosen, struct error *error)
{
    struct snapshot *snapshot = scan->snapshot;
    const char *folder = *scan->source->name ? scan->source->name : ".";
    const char *path = path_join(folder, LATEST, &snapshot->arena, error);
    if (!path || !buffer_ok(&snapshot->entries, error))
        return false;
    struct snapshot_entry link = {span_of(path), MEMBER_LINK};
    const struct snapshot_entry *before = scan->remembered(scan->context, link.path);
    const char *led_to = NULL;
    if (before && before->target &&
        !(led_to = path_join(folder, before->target, &snapshot->arena, error)))
        return false;
    const struct snapshot_entry *latest = choose_latest(
        BUFFER_ITEMS(&snapshot->entries, struct snapshot_entry) + first,
        BUFFER_COUNT(&snapshot->entries, struct snapshot_entry) - first, chosen, led_to);
    if (latest) {
        link.target = latest->path.data + link.path.size - strlen(LATEST);
        link.version.mtime = latest->version.mtime;
        BUFFER_PUSH(&snapshot->entries, link);
    }
    return true;
}

/* An archive that is cut before its first model is no empty run. */
static bool discover_again(struct named_source *source, const char *path, struct error *error)
{
    struct discovery fresh = {
        .store = source->store, .depth = LIMIT_FOLDER_DEPTH, .earlier = &source->discovery};
    struct archive_faults faults;
    bool discovered = discover(&fresh, path, error) &&
                      store_archive_faults(source->store, path, &faults, &fresh.arena, error) &&
                      (fresh.found.size || !faults.damage || fail_with(error, faults.damage));
    discovery_free(discovered ? &source->discovery : &fresh);
    if (discovered)
        source->discovery = fresh;
    return discovered;
}

static int byte_order(const void *a, const void *b)
{
    const struct discovered *first = a;
    const struct discovered *second = b;
    int order = span_compare(first->name, second->name);
    return order ? order : ORDER(second->is_by_name, first->is_by_name);
}

/* Leaves `*chosen` as it is if the folder's files are at fault. */
static bool choose_save(struct store *store, const char *directory, const char **chosen,
                        struct arena *arena, struct error *error)
{
    struct claim claim;
    if (!store_enter(store, directory, error) ||
        !formats_claim(store, directory, true, &claim, arena, error))
        return error_is_in_files_or_disk(error);
    *chosen = claim.location.path;
    if (!claim.stand_in)
        return true;
    if (store_is_directory(store, claim.stand_in) &&
        !choose_save(store, claim.stand_in, chosen, arena, error))
        return false;
    if (*chosen)
        return true;
    struct location location;
    if (!locate(store, claim.stand_in, &location, arena, error))
        return error_is_in_files_or_disk(error);
    *chosen = location.path;
    return true;
}

bool snapshot_add_all(struct snapshot *snapshot, struct named_source *source,
                      snapshot_memory *remembered, void *context, struct error *error)
{
    /* The choice comes first, so that what it names has been saved by the time of the search. */
    const char *path = store_follow(source->store, source->path, &snapshot->arena, error);
    const char *chosen = NULL;
    if (!path || !choose_save(source->store, path, &chosen, &snapshot->arena, error))
        return false;
    if (!discover_again(source, path, error))
        return false;
    const char *run = chosen ? NULL : wrapped_claimant(&source->discovery);
    if (run && !choose_save(source->store, run, &chosen, &snapshot->arena, error))
        return false;
    struct discovered *all = BUFFER_ITEMS(&source->discovery.found, struct discovered);
    size_t count = BUFFER_COUNT(&source->discovery.found, struct discovered);
    sort_items(all, count, sizeof *all, byte_order);

    struct snapshot_entry folder = {span_of(source->name), MEMBER_FOLDER};
    BUFFER_PUSH(&snapshot->entries, folder);
    struct scan scan = {snapshot, source, remembered, context, seconds_now() + SAVE_WAIT_SECONDS};
    size_t first = BUFFER_COUNT(&snapshot->entries, struct snapshot_entry);
    for (size_t i = 0; i < count; i++) {
        struct snapshot_entry entry = {
            .kind = MEMBER_MODEL, .location = all[i].location, .is_by_name = all[i].is_by_name};
        if (!choose_path(&scan, all, count, &all[i], &entry.path, error) ||
            !add_model(&scan, &entry, error))
            return false;
    }
    return add_link(&scan, first, chosen, error);
}

static int entry_order(const void *a, const void *b)
{
    const struct snapshot_entry *first = a;
    const struct snapshot_entry *second = b;
    int order = span_compare(first->path, second->path);
    return order ? order : ORDER(second->version.mtime.tv_sec, first->version.mtime.tv_sec);
}

bool snapshot_finish(struct snapshot *snapshot, struct error *error)
{
    for (size_t i = BUFFER_COUNT(&snapshot->entries, struct snapshot_entry); i-- > 0;) {
        const struct snapshot_entry *below =
            &BUFFER_ITEMS(&snapshot->entries, struct snapshot_entry)[i];
        struct snapshot_entry folder = {below->path, MEMBER_FOLDER,
                                        .version.mtime = below->version.mtime};
        while (folder.path.size) {
            folder.path = span_parent(folder.path);
            if (!arena_keep(&snapshot->arena, &folder.path, error))
                return false;
            BUFFER_PUSH(&snapshot->entries, folder);
        }
    }
    /* Of the copies of a folder, the one with the newest model stays. */
    struct snapshot_entry *entries = BUFFER_ITEMS(&snapshot->entries, struct snapshot_entry);
    size_t count = BUFFER_COUNT(&snapshot->entries, struct snapshot_entry);
    sort_items(entries, count, sizeof *entries, entry_order);
    size_t kept = drop_repeats(entries, count, sizeof *entries, span_order);
    snapshot->entries.size = kept * sizeof *entries;
    return buffer_ok(&snapshot->entries, error);
}
