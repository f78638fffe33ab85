#include "tree/collection.h"

#include "base/interrupt.h"
#include "base/path.h"
#include "base/thread.h"
#include "catalog/locate.h"

#define RESCAN_SECONDS 0.25
#define SHORTEST_PAUSE_SECONDS 0.5
#define LONGEST_PAUSE_SECONDS 60

/* Polling, and only when someone looks: inotify hears nothing on NFS or a bucket. */
bool collection_refresh(struct collection *collection, struct error *error)
{
    if (!collection->members.come_and_go)
        return true;
    HOLD(&collection->scan_lock);
    if (!atomic_exchange(&collection->is_outdated, false) && seconds_now() < collection->next_scan)
        return true;
    AUTO(snapshot_free) struct snapshot snapshot = {0};
    for (size_t i = 0; i < collection->source_count; i++)
        if (!snapshot_add_all(&snapshot, &collection->sources[i], members_remember,
                              &collection->members, error))
            return false;
    if (!snapshot_finish(&snapshot, error) ||
        !members_adopt(&collection->members, &snapshot, error))
        return false;
    collection->next_scan = seconds_now() + RESCAN_SECONDS;
    return true;
}

static bool any_open_model_changed(struct members *members)
{
    struct buffer open = {0};
    struct error ignored;
    bool current = true;
    members_acquire_open(members, &open, &ignored);
    for (size_t i = 0; current && i < MEMBER_COUNT(&open); i++)
        member_is_current(MEMBERS(&open)[i], &current, &ignored);
    members_release_all(members, &open);
    return !current;
}

static bool pause_watching(struct collection *collection)
{
    HOLD(&collection->watch_lock);
    if (collection->is_watching)
        condition_wait_for(&collection->watch_ended, &collection->watch_lock,
                           SHORTEST_PAUSE_SECONDS);
    return collection->is_watching;
}

/* Looks ever more rarely while the mount is idle, since on a bucket each look is paid for. */
static void *watch(void *context)
{
    struct collection *collection = context;
    struct error ignored; /* whoever looks next meets it again */
    uint64_t uses = 0;
    double last_use = seconds_now();
    double last_look = last_use;
    while (pause_watching(collection)) {
        double now = seconds_now();
        uint64_t uses_now = members_use_count(&collection->members);
        last_use = uses_now == uses ? last_use : now;
        uses = uses_now;
        if (now - last_look < MIN((now - last_use) / 2, LONGEST_PAUSE_SECONDS))
            continue;
        last_look = now;
        if (any_open_model_changed(&collection->members))
            collection_refresh(collection, &ignored);
    }
    return NULL;
}

bool collection_watch(struct collection *collection, struct error *error)
{
    if (!collection->members.come_and_go)
        return true;
    HOLD(&collection->watch_lock);
    collection->is_watching = thread_start(&collection->watcher, watch, collection);
    return collection->is_watching || fail_memory(error);
}

static bool start_following(struct collection *collection, const char *const *paths,
                            struct error *error)
{
    for (size_t i = 0; i < collection->source_count; i++) {
        struct listing listing;
        AUTO(arena_free) struct arena scratch = {0};
        struct store *store = collection->sources[i].store;
        if (!store_enter(store, paths[i], error) ||
            !store_list(store, paths[i], &listing, &scratch, error)) {
            error_prefix(error, "-o all needs a directory or an archive: ");
            return false;
        }
        if (!(collection->sources[i].path = path_absolute(paths[i], &collection->arena, error)))
            return false;
    }
    return name_sources(collection->sources, collection->source_count, &collection->arena, error) &&
           collection_refresh(collection, error);
}

static bool list_each(struct collection *collection, const char *const *paths, struct error *error)
{
    AUTO(snapshot_free) struct snapshot snapshot = {0};
    struct named_source *sources = collection->sources;
    struct members *members = &collection->members;
    for (size_t i = 0; i < collection->source_count; i++) {
        /* If this fails, locating the model says why, and better. */
        sources[i].path = path_absolute_name(paths[i], &collection->arena, error);
        if (!sources[i].path && error_is_permanent(error))
            locate(sources[i].store, paths[i], &(struct location){0}, &snapshot.arena, error);
        if (!sources[i].path)
            return false;
    }
    if (!name_sources(sources, collection->source_count, &collection->arena, error))
        return false;
    for (size_t i = 0; i < collection->source_count; i++) {
        struct snapshot_entry entry = {span_of(sources[i].name), MEMBER_MODEL};
        if (derivation_is_set(&members->derivation))
            entry.given = paths[i];
        else if (!locate(sources[i].store, paths[i], &entry.location, &snapshot.arena, error) ||
                 !location_version(&entry.location, &entry.version, error))
            return false;
        BUFFER_PUSH(&snapshot.entries, entry);
    }
    return snapshot_finish(&snapshot, error) && members_adopt(members, &snapshot, error);
}

/* They are never left, and so stay open. */
static bool open_each(struct collection *collection, struct error *error)
{
    bool opened = true;
    for (size_t i = 0; opened && i < collection->source_count; i++) {
        struct member *member =
            member_acquire_at(&collection->members, span_of(collection->sources[i].name));
        opened = member_model(&collection->members, member, error);
        member_release(&collection->members, member);
    }
    return opened;
}

bool collection_open(struct collection *collection, const char *const *paths, size_t count,
                     const struct tree_options *options, struct error *error)
{
    *collection = (struct collection){
        .source_count = count,
        .scan_lock = PTHREAD_MUTEX_INITIALIZER,
        .watch_lock = PTHREAD_MUTEX_INITIALIZER,
        .watch_ended = PTHREAD_COND_INITIALIZER,
    };
    members_init(&collection->members, options);
    if (!(collection->sources = ARENA_NEW(&collection->arena, struct named_source, count, error)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!(collection->sources[i].store = store_for_models(paths[i], &options->model, error)))
            return false;
    if (options->all)
        return start_following(collection, paths, error);
    return list_each(collection, paths, error) && open_each(collection, error);
}

void collection_close(struct collection *collection)
{
    pthread_mutex_lock(&collection->watch_lock);
    bool was_watching = collection->is_watching;
    collection->is_watching = false;
    pthread_cond_signal(&collection->watch_ended);
    pthread_mutex_unlock(&collection->watch_lock);
    if (was_watching)
        pthread_join(collection->watcher, NULL);
    members_free(&collection->members);
    for (size_t i = 0; collection->sources && i < collection->source_count; i++) {
        discovery_free(&collection->sources[i].discovery);
        store_drop(collection->sources[i].store);
    }
    arena_free(&collection->arena);
    pthread_mutex_destroy(&collection->scan_lock);
    pthread_mutex_destroy(&collection->watch_lock);
    pthread_cond_destroy(&collection->watch_ended);
}
