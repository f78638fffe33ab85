#include "tree/roster.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "model/discover.h"
#include "model/locate.h"

#include <unistd.h>

#define LATEST "latest"

/* Renaming the shards and writing the index take milliseconds. */
#define PATIENCE_SECONDS 0.3
#define POLL_MICROSECONDS 5000

void roster_free(struct roster *roster)
{
    arena_free(&roster->arena);
    buffer_free(&roster->entries);
}

struct surveyor {
    struct roster *roster;
    const struct named_source *source;
    roster_memory *remembered;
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
static bool choose_path(struct surveyor *surveyor, const struct discovered *all, size_t count,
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
    const char *folder = surveyor->source->name;
    path->data = arena_printf(&surveyor->roster->arena, error, "%s%s%s%s", folder,
                              *folder ? "/" : "", like_link ? "%6C" : "", text + like_link);
    path->size = path->data ? strlen(path->data) : 0;
    return path->data && buffer_ok(&name, error);
}

static bool examine(struct roster_entry *entry, const struct roster_entry *before, bool *is_ready,
                    struct error *error)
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
    if (before && !entry->location.checkpoint.is_v1) {
        bool same_index = before->version.index == version->index;
        bool same_shards = before->version.shards == version->shards;
        entry->may_be_torn |= before->may_be_torn ? same_index : same_index != same_shards;
    }
    if (entry->location.directory)
        return true;
    *is_ready = version->has_all_shards;
    return !*is_ready || checkpoint_has_footer(&entry->location.checkpoint, is_ready, error);
}

static bool add_model(struct surveyor *surveyor, struct roster_entry *entry, struct error *error)
{
    const struct roster_entry *before = surveyor->remembered(surveyor->context, entry->path);
    if (before && before->kind != MEMBER_MODEL)
        before = NULL;
    bool is_ready;
    while (examine(entry, before, &is_ready, error)) {
        bool is_being_saved = before && !before->may_be_torn && (!is_ready || entry->may_be_torn);
        if (!is_being_saved || seconds_now() > surveyor->deadline) {
            if (is_ready)
                BUFFER_PUSH(&surveyor->roster->entries, *entry);
            return true;
        }
        usleep(POLL_MICROSECONDS);
    }
    return false;
}

enum {
    LINK_UNFIT,
    LINK_NEIGHBOUR,
    LINK_AS_BEFORE,
    LINK_CHOSEN
};

/* The choice may be unfinished, and so not shown. The link then stays, or goes to the last beside
 * it. */
static int fitness(const struct roster_entry *model, const char *target, const char *chosen,
                   const struct roster_entry *before)
{
    if (chosen && strcmp(model->location.path, chosen) == 0)
        return LINK_CHOSEN;
    if (before && before->target && strcmp(before->target, target) == 0)
        return LINK_AS_BEFORE;
    bool is_beside = chosen && span_equal(span_parent(span_of(chosen)),
                                          span_parent(span_of(model->location.path)));
    return is_beside ? LINK_NEIGHBOUR : LINK_UNFIT;
}

static bool add_link(struct surveyor *surveyor, size_t first, const char *chosen,
                     struct error *error)
{
    struct roster *roster = surveyor->roster;
    const char *folder = surveyor->source->name;
    const char *path = path_join(*folder ? folder : ".", LATEST, &roster->arena, error);
    if (!path)
        return false;
    struct roster_entry link = {span_of(path), MEMBER_LINK};
    const struct roster_entry *before = surveyor->remembered(surveyor->context, link.path);
    int best = LINK_UNFIT;
    for (size_t i = first; i < BUFFER_COUNT(&roster->entries, struct roster_entry); i++) {
        const struct roster_entry *model = &BUFFER_ITEMS(&roster->entries, struct roster_entry)[i];
        const char *target = model->path.data + link.path.size - strlen(LATEST);
        int fit = fitness(model, target, chosen, before);
        if (fit > best || (link.target && fit == best && strverscmp(target, link.target) > 0)) {
            best = fit;
            link.target = target;
            link.version.mtime = model->version.mtime;
        }
    }
    if (link.target)
        BUFFER_PUSH(&roster->entries, link);
    return true;
}

bool roster_add_all(struct roster *roster, const struct named_source *source,
                    roster_memory *remembered, void *context, struct error *error)
{
    /* The choice comes first, so that what it names has been saved by the time of the search. */
    struct location chosen;
    if (!locate_in_directory(source->path, &chosen, &roster->arena, error)) {
        if (!error_is_permanent(error) && error->code != ERROR_CHANGED && error->code != ERROR_IO)
            return false;
        chosen.path = NULL;
    }
    AUTO(discovery_free)
    struct discovery discovery = {.depth = LIMIT_FOLDER_DEPTH};
    if (!discover(&discovery, source->path, error))
        return false;
    struct discovered *all = BUFFER_ITEMS(&discovery.found, struct discovered);
    size_t count = BUFFER_COUNT(&discovery.found, struct discovered);
    sort_items(all, count, sizeof *all, span_order);

    struct roster_entry folder = {span_of(source->name), MEMBER_FOLDER};
    BUFFER_PUSH(&roster->entries, folder);
    struct surveyor surveyor = {roster, source, remembered, context,
                                seconds_now() + PATIENCE_SECONDS};
    size_t first = BUFFER_COUNT(&roster->entries, struct roster_entry);
    for (size_t i = 0; i < count; i++) {
        struct roster_entry entry = {.kind = MEMBER_MODEL};
        if (!choose_path(&surveyor, all, count, &all[i], &entry.path, error) ||
            !location_copy(&entry.location, &all[i].location, &roster->arena, error) ||
            !add_model(&surveyor, &entry, error))
            return false;
    }
    return add_link(&surveyor, first, chosen.path, error);
}

static int entry_order(const void *a, const void *b)
{
    const struct roster_entry *first = a;
    const struct roster_entry *second = b;
    int order = span_compare(first->path, second->path);
    return order ? order : ORDER(second->version.mtime.tv_sec, first->version.mtime.tv_sec);
}

bool roster_finish(struct roster *roster, struct error *error)
{
    for (size_t i = BUFFER_COUNT(&roster->entries, struct roster_entry); i-- > 0;) {
        const struct roster_entry *below = &BUFFER_ITEMS(&roster->entries, struct roster_entry)[i];
        struct roster_entry folder = {below->path, MEMBER_FOLDER,
                                      .version.mtime = below->version.mtime};
        while (folder.path.size) {
            folder.path = span_parent(folder.path);
            if (!arena_keep(&roster->arena, &folder.path, error))
                return false;
            BUFFER_PUSH(&roster->entries, folder);
        }
    }
    /* Of the copies of a folder, the one with the newest model stays. */
    struct roster_entry *entries = BUFFER_ITEMS(&roster->entries, struct roster_entry);
    size_t count = BUFFER_COUNT(&roster->entries, struct roster_entry);
    size_t kept = 0;
    sort_items(entries, count, sizeof *entries, entry_order);
    for (size_t i = 0; i < count; i++)
        if (!kept || !span_equal(entries[i].path, entries[kept - 1].path))
            entries[kept++] = entries[i];
    roster->entries.size = kept * sizeof *entries;
    return buffer_ok(&roster->entries, error);
}
