#include "tree/collection.h"

#include "base/interrupt.h"
#include "base/thread.h"
#include "model/locate.h"

#include <search.h>

#define RESCAN_SECONDS 0.25
#define WATCH_SECONDS 0.5

/* Idle models stay open up to this total weight; a small one weighs 1. */
#define IDLE_WEIGHT 16
#define ALWAYS_KEPT 2 /* so that comparing two large ones does not reopen them for every file */

struct collection {
    struct tree_options options;
    struct arena arena;
    struct roster_source *sources;
    size_t source_count;

    pthread_mutex_t scan_lock; /* taken before `lock`; only its holder changes `listed` */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer listed; /* pointers to members, by path */
    struct buffer open;   /* pointers to those whose model is open */
    void *by_serial;
    uint32_t next_serial;
    uint64_t use_count;
    double next_scan;

    pthread_t watcher;
    bool is_watching;
};

#define MEMBERS(buffer) BUFFER_ITEMS(buffer, struct member *)
#define MEMBER_COUNT(buffer) BUFFER_COUNT(buffer, struct member *)

static void push_member(struct buffer *list, struct member *member)
{
    buffer_add(list, &member, sizeof(struct member *));
}

static int serial_order(const void *a, const void *b)
{
    return ORDER(((const struct member *)a)->serial, ((const struct member *)b)->serial);
}

static int path_order(const void *path, const void *member)
{
    return span_compare(*(const struct span *)path, (*(struct member *const *)member)->entry.path);
}

static struct member *listed_at(const struct collection *collection, struct span path)
{
    size_t count = MEMBER_COUNT(&collection->listed);
    struct member **found =
        count ? bsearch(&path, collection->listed.data, count, sizeof(struct member *), path_order)
              : NULL;
    return found ? *found : NULL;
}

static void member_free(void *object)
{
    struct member *member = object;
    model_close(member->model);
    arena_free(&member->arena);
    free(member);
}

static void close_model(struct collection *collection, struct member *member)
{
    struct member **open = MEMBERS(&collection->open);
    size_t count = MEMBER_COUNT(&collection->open);
    for (size_t i = 0; member->model && i < count; i++) {
        if (open[i] == member) {
            open[i] = open[count - 1];
            collection->open.size -= sizeof(struct member *);
            break;
        }
    }
    model_close(member->model);
    member->model = NULL;
    member->was_closed = true;
}

static void drop_if_unused(struct collection *collection, struct member *member)
{
    if (member->is_listed || member->users)
        return;
    close_model(collection, member);
    tdelete(member, &collection->by_serial, serial_order);
    member_free(member);
}

static size_t weight_of(const struct model *model)
{
    return 1 + model->checkpoint.count / 20000 + BUFFER_COUNT(&model->files, struct source *) / 32 +
           (model->graphs.source ? model->graphs.source->size / (16 * MIB) : 0);
}

static int most_recent_first(const void *a, const void *b)
{
    return ORDER((*(struct member *const *)b)->last_use, (*(struct member *const *)a)->last_use);
}

static void close_idle_models(struct collection *collection, size_t allowed_weight,
                              size_t always_kept)
{
    struct buffer *open = &collection->open;
    sort_items(open->data, MEMBER_COUNT(open), sizeof(struct member *), most_recent_first);
    size_t weight = 0;
    for (size_t i = 0; i < MEMBER_COUNT(open); i++)
        weight += MEMBERS(open)[i]->users ? 0 : weight_of(MEMBERS(open)[i]->model);
    for (size_t i = MEMBER_COUNT(open); i-- > always_kept && weight > allowed_weight;) {
        struct member *member = MEMBERS(open)[i];
        if (!member->users) {
            weight -= weight_of(member->model);
            close_model(collection, member);
        }
    }
}

static struct member *member_new(struct collection *collection, const struct roster_entry *entry,
                                 struct error *error)
{
    if (collection->next_serial >> SERIAL_BITS) {
        error_set(error, ERROR_LIMIT,
                  "this mount has seen more saves than it can number; mount it again");
        return NULL;
    }
    struct member *member = malloc(sizeof *member);
    if (!member) {
        (void)fail_memory(error);
        return NULL;
    }
    *member = (struct member){*entry, collection->next_serial++};
    struct roster_entry *own = &member->entry;
    if (arena_keep(&member->arena, &own->path, error) &&
        location_copy(&own->location, &entry->location, &member->arena, error) &&
        (!own->target || (own->target = arena_copy(&member->arena, span_of(own->target), error))) &&
        (tsearch(member, &collection->by_serial, serial_order) || fail_memory(error)))
        return member;
    member_free(member);
    return NULL;
}

static bool is_same(const struct roster_entry *a, const struct roster_entry *b)
{
    return a->kind == b->kind && a->version.all == b->version.all &&
           (!a->target || strcmp(a->target, b->target) == 0);
}

/* Makes the roster what is listed, or on failure changes nothing. */
static bool adopt(struct collection *collection, const struct roster *roster, struct error *error)
{
    HOLD(&collection->lock);
    size_t count = BUFFER_COUNT(&roster->entries, struct roster_entry);
    AUTO(buffer_free) struct buffer fresh = {0};
    bool complete = buffer_room(&fresh, count * sizeof(struct member *)) || fail_memory(error);
    for (size_t i = 0; complete && i < count; i++) {
        const struct roster_entry *entry = &BUFFER_ITEMS(&roster->entries, struct roster_entry)[i];
        struct member *member = listed_at(collection, entry->path);
        if (!member || !is_same(&member->entry, entry))
            member = member_new(collection, entry, error);
        if ((complete = member))
            push_member(&fresh, member);
    }
    if (complete) {
        struct buffer old = collection->listed;
        collection->listed = fresh;
        fresh = old;
    }
    for (size_t i = 0; i < MEMBER_COUNT(&fresh); i++)
        MEMBERS(&fresh)[i]->is_listed = false;
    for (size_t i = 0; i < MEMBER_COUNT(&collection->listed); i++)
        MEMBERS(&collection->listed)[i]->is_listed = true;
    for (size_t i = 0; i < MEMBER_COUNT(&fresh); i++)
        drop_if_unused(collection, MEMBERS(&fresh)[i]);
    return complete;
}

static const struct roster_entry *remembered(void *collection, struct span path)
{
    const struct member *member = listed_at(collection, path);
    return member ? &member->entry : NULL;
}

static bool scan_is_due(struct collection *collection)
{
    HOLD(&collection->lock);
    return seconds_now() >= collection->next_scan;
}

static void set_next_scan(struct collection *collection, double when)
{
    HOLD(&collection->lock);
    collection->next_scan = when;
}

/* Polling, and only when someone looks: inotify hears nothing on NFS or a bucket. */
static bool refresh(struct collection *collection, struct error *error)
{
    if (!collection->options.all)
        return true;
    HOLD(&collection->scan_lock);
    if (!scan_is_due(collection))
        return true;
    AUTO(roster_free) struct roster roster = {0};
    for (size_t i = 0; i < collection->source_count; i++)
        if (!roster_add_all(&roster, &collection->sources[i], collection->options.mountpoint,
                            remembered, collection, error))
            return false;
    if (!roster_finish(&roster, error) || !adopt(collection, &roster, error))
        return false;
    set_next_scan(collection, seconds_now() + RESCAN_SECONDS);
    return true;
}

struct member *member_acquire(struct collection *collection, uint32_t serial, struct error *error)
{
    HOLD(&collection->lock);
    struct member **found =
        tfind(&(struct member){.serial = serial}, &collection->by_serial, serial_order);
    if (!found) {
        error_set(error, ERROR_STALE, "that model has been replaced or deleted; try again");
        return NULL;
    }
    (*found)->users++;
    return *found;
}

void member_release(struct collection *collection, struct member *member)
{
    HOLD(&collection->lock);
    member->users--;
    bool became_idle = member->model && !member->users && collection->options.all;
    drop_if_unused(collection, member);
    if (became_idle)
        close_idle_models(collection, IDLE_WEIGHT, ALWAYS_KEPT);
}

bool member_find_child(struct collection *collection, const struct member *folder, struct span name,
                       struct member **child, struct error *error)
{
    AUTO(buffer_free) struct buffer path = {0};
    buffer_add_span(&path, folder->entry.path);
    buffer_add_text(&path, path.size ? "/" : "");
    buffer_add_span(&path, name);
    if (!buffer_ok(&path, error) || !refresh(collection, error))
        return false;
    HOLD(&collection->lock);
    if ((*child = listed_at(collection, buffer_span(&path))))
        (*child)->users++;
    return true;
}

bool member_list_children(struct collection *collection, const struct member *folder,
                          struct buffer *children, struct error *error)
{
    if (!refresh(collection, error))
        return false;
    HOLD(&collection->lock);

    for (size_t i = 1; i < MEMBER_COUNT(&collection->listed); i++) {
        struct member *member = MEMBERS(&collection->listed)[i];
        if (!span_equal(span_parent(member->entry.path), folder->entry.path))
            continue;
        push_member(children, member);
        if (!buffer_ok(children, error))
            return false;
        member->users++;
    }
    return true;
}

static bool is_current(const struct member *member, bool *current, struct error *error)
{
    struct model_version now;
    bool known = location_version(&member->entry.location, &now, error);
    *current = known && now.all == member->entry.version.all;
    return known;
}

/* The files are examined after they are opened, so those held are the ones that were listed. */
static struct model *open_listed(struct collection *collection, const struct member *member,
                                 struct error *error)
{
    struct model_options options = collection->options.model;
    options.lenient = true;
    if (member->entry.may_be_torn && options.verification == VERIFY_AS_READ)
        options.verification = VERIFY_FIRST;
    struct model *model = model_open(&member->entry.location, &options, error);
    bool current;
    if (is_current(member, &current, error) && !current) {
        error_set(error, ERROR_STALE, "%s has been replaced or deleted; try again",
                  member->entry.location.path);
        set_next_scan(collection, 0);
    }
    if (!current)
        model_close(model);
    return current ? model : NULL;
}

static bool keep_open(struct collection *collection, struct member *member, struct model *model,
                      struct error *error)
{
    push_member(&collection->open, member);
    if (collection->open.failed) {
        collection->open.failed = false;
        model_close(model);
        return fail_memory(error);
    }
    member->model = model;
    return true;
}

const struct model *member_model(struct collection *collection, struct member *member,
                                 bool *is_first, struct error *error)
{
    HOLD(&collection->lock);
    while (member->is_opening)
        pthread_cond_wait(&collection->changed, &collection->lock);
    member->last_use = ++collection->use_count;
    *is_first = !member->was_closed;
    for (int attempt = 0; !member->model && attempt < 2; attempt++) {
        member->is_opening = true;
        pthread_mutex_unlock(&collection->lock);
        struct model *model = open_listed(collection, member, error);
        pthread_mutex_lock(&collection->lock);
        member->is_opening = false;
        pthread_cond_broadcast(&collection->changed);
        if (model ? keep_open(collection, member, model, error)
                  : error->code != ERROR_NO_MEMORY && error->code != ERROR_NO_DESCRIPTORS)
            break;
        close_idle_models(collection, 0, 0);
    }
    return member->model;
}

static bool any_open_model_changed(struct collection *collection)
{
    AUTO(buffer_free) struct buffer serials = {0};
    pthread_mutex_lock(&collection->lock);
    for (size_t i = 0; i < MEMBER_COUNT(&collection->open); i++)
        if (MEMBERS(&collection->open)[i]->is_listed)
            BUFFER_PUSH(&serials, MEMBERS(&collection->open)[i]->serial);
    pthread_mutex_unlock(&collection->lock);

    bool current = true;
    for (size_t i = 0; current && i < BUFFER_COUNT(&serials, uint32_t); i++) {
        struct error ignored;
        struct member *member =
            member_acquire(collection, BUFFER_ITEMS(&serials, uint32_t)[i], &ignored);
        if (member) {
            is_current(member, &current, &ignored);
            member_release(collection, member);
        }
    }
    return !current;
}

static bool pause_watching(struct collection *collection)
{
    HOLD(&collection->lock);
    for (double until = seconds_now() + WATCH_SECONDS;
         collection->is_watching && seconds_now() < until;)
        condition_wait_for(&collection->changed, &collection->lock, until - seconds_now());
    return collection->is_watching;
}

static void *watch(void *collection)
{
    struct error ignored; /* whoever looks next meets it again */
    while (pause_watching(collection))
        if (any_open_model_changed(collection))
            refresh(collection, &ignored);
    return NULL;
}

bool collection_watch(struct collection *collection, struct error *error)
{
    HOLD(&collection->lock);
    collection->is_watching =
        collection->options.all && thread_start(&collection->watcher, watch, collection);
    return collection->is_watching || !collection->options.all || fail_memory(error);
}

static bool start_following(struct collection *collection, const char *const *paths,
                            struct error *error)
{
    for (size_t i = 0; i < collection->source_count; i++) {
        struct listing listing;
        AUTO(arena_free) struct arena scratch = {0};
        if (!listing_read(&listing, paths[i], &scratch, error)) {
            error_prefix(error, "-o all needs a directory: ");
            return false;
        }
        if (!(collection->sources[i].path = path_absolute(paths[i], &collection->arena, error)))
            return false;
    }
    return roster_name_sources(collection->sources, collection->source_count, &collection->arena,
                               error) &&
           refresh(collection, error);
}

static bool open_all_now(struct collection *collection, const char *const *paths,
                         struct error *error)
{
    AUTO(roster_free) struct roster roster = {0};
    struct roster_source *sources = collection->sources;
    for (size_t i = 0; i < collection->source_count; i++) {
        struct roster_entry entry = {.kind = MEMBER_MODEL};
        if (!locate(paths[i], &entry.location, &roster.arena, error) ||
            !location_version(&entry.location, &entry.version, error))
            return false;
        if (!(sources[i].path = path_absolute_name(paths[i], &collection->arena, error)))
            return false;
        BUFFER_PUSH(&roster.entries, entry);
    }
    if (!buffer_ok(&roster.entries, error) ||
        !roster_name_sources(sources, collection->source_count, &collection->arena, error))
        return false;
    for (size_t i = 0; i < collection->source_count; i++)
        BUFFER_ITEMS(&roster.entries, struct roster_entry)[i].path = span_of(sources[i].name);
    if (!roster_finish(&roster, error) || !adopt(collection, &roster, error))
        return false;
    for (size_t i = 0; i < collection->source_count; i++) {
        struct member *member = listed_at(collection, span_of(sources[i].name));
        struct model *model =
            model_open(&member->entry.location, &collection->options.model, error);
        if (!model || !keep_open(collection, member, model, error))
            return false;
    }
    return true;
}

struct collection *collection_open(const char *const *paths, size_t count,
                                   const struct tree_options *options, struct error *error)
{
    struct collection *collection = malloc(sizeof *collection);
    if (!collection) {
        (void)fail_memory(error);
        return NULL;
    }
    *collection = (struct collection){
        .options = *options,
        .source_count = count,
        .scan_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    collection->sources = ARENA_NEW(&collection->arena, struct roster_source, count, error);
    if (collection->sources &&
        (options->all ? start_following : open_all_now)(collection, paths, error))
        return collection;
    collection_close(collection);
    return NULL;
}

void collection_close(struct collection *collection)
{
    pthread_mutex_lock(&collection->lock);
    bool was_watching = collection->is_watching;
    collection->is_watching = false;
    pthread_cond_broadcast(&collection->changed);
    pthread_mutex_unlock(&collection->lock);
    if (was_watching)
        pthread_join(collection->watcher, NULL);
    tdestroy(collection->by_serial, member_free);
    buffer_free(&collection->listed);
    buffer_free(&collection->open);
    arena_free(&collection->arena);
    pthread_mutex_destroy(&collection->scan_lock);
    pthread_mutex_destroy(&collection->lock);
    pthread_cond_destroy(&collection->changed);
    free(collection);
}

const struct model *collection_open_model(const struct collection *collection, size_t n)
{
    return n < MEMBER_COUNT(&collection->open) ? MEMBERS(&collection->open)[n]->model : NULL;
}
