#include "tree/members.h"

#include "base/thread.h"
#include "derived/draft.h"
#include "io/file.h"

#include <search.h>

/* Idle models stay open up to this total weight; a small one weighs 1. */
#define IDLE_WEIGHT 16
#define ALWAYS_KEPT 2 /* so that comparing two large ones does not reopen them for every file */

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

static struct member *listed_at(const struct members *members, struct span path)
{
    size_t count = MEMBER_COUNT(&members->listed);
    struct member **found =
        count ? bsearch(&path, members->listed.data, count, sizeof(struct member *), path_order)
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

static void close_model(struct members *members, struct member *member)
{
    struct member **open = MEMBERS(&members->open);
    size_t count = MEMBER_COUNT(&members->open);
    for (size_t i = 0; member->model && i < count; i++) {
        if (open[i] == member) {
            open[i] = open[count - 1];
            members->open.size -= sizeof(struct member *);
            break;
        }
    }
    member->was_closed |= member->model != NULL;
    model_close(member->model);
    member->model = NULL;
}

static void drop_if_unused(struct members *members, struct member *member)
{
    if (member->is_listed || member->users)
        return;
    close_model(members, member);
    if (member->holders)
        return;
    tdelete(member, &members->by_serial, serial_order);
    member_free(member);
}

static size_t idle_weight(const struct member *member)
{
    const struct model *model = member->model;
    if (!model || member->users)
        return 0;
    size_t weight = 1 + model->tensors.count / 20000 + model_file_count(model) / 32;
    for (size_t i = 0; i < model->graphs.count; i++)
        weight += model->graphs.items[i].graph_bytes.size / (16 * MIB);
    return weight;
}

static int most_recent_first(const void *a, const void *b)
{
    return ORDER((*(struct member *const *)b)->last_use, (*(struct member *const *)a)->last_use);
}

static void close_idle_models(struct members *members, size_t allowed_weight, size_t always_kept)
{
    struct buffer *open = &members->open;
    if (!members->come_and_go || !open->data)
        return;
    sort_items(open->data, MEMBER_COUNT(open), sizeof(struct member *), most_recent_first);
    size_t weight = 0;
    for (size_t i = 0; i < MEMBER_COUNT(open); i++)
        weight += idle_weight(MEMBERS(open)[i]);
    for (size_t i = MEMBER_COUNT(open); i-- > always_kept && weight > allowed_weight;) {
        struct member *member = MEMBERS(open)[i];
        if (!member->users) {
            weight -= idle_weight(member);
            close_model(members, member);
        }
    }
}

static struct member *member_new(struct members *members, const struct snapshot_entry *entry,
                                 struct error *error)
{
    if (members->next_serial >> SERIAL_BITS) {
        error_set(error, ERROR_LIMIT,
                  "this mount has seen more saves than it can number; mount it again");
        return NULL;
    }
    struct member *member = malloc(sizeof *member);
    if (!member) {
        (void)fail_memory(error);
        return NULL;
    }
    *member = (struct member){*entry, members->next_serial++};
    struct snapshot_entry *own = &member->entry;
    if (arena_keep(&member->arena, &own->path, error) &&
        location_copy(&own->location, &entry->location, &member->arena, error) &&
        (!own->target || (own->target = arena_copy(&member->arena, span_of(own->target), error))) &&
        (tsearch(member, &members->by_serial, serial_order) || fail_memory(error)))
        return member;
    member_free(member);
    return NULL;
}

static bool is_same(const struct snapshot_entry *a, const struct snapshot_entry *b)
{
    return a->kind == b->kind && a->version.all == b->version.all &&
           (!a->location.path || strcmp(a->location.path, b->location.path) == 0) &&
           (!a->target || strcmp(a->target, b->target) == 0);
}

static void mark_listed(const struct buffer *list, bool is_listed)
{
    for (size_t i = 0; list->data && i < MEMBER_COUNT(list); i++)
        MEMBERS(list)[i]->is_listed = is_listed;
}

static void supersede_if_parts_changed(struct member *member)
{
    for (size_t i = 0; !member->is_superseded && i < member->part_count; i++)
        if (part_has_changed(&member->parts[i], member->entry.location.store))
            member->is_superseded = true;
}

bool members_adopt(struct members *members, const struct snapshot *snapshot, struct error *error)
{
    /* This looks at files, so it must not hold up readers. No other thread changes the list. */
    for (size_t i = 0; i < MEMBER_COUNT(&members->listed); i++)
        supersede_if_parts_changed(MEMBERS(&members->listed)[i]);
    HOLD(&members->lock);
    size_t count = BUFFER_COUNT(&snapshot->entries, struct snapshot_entry);
    AUTO(buffer_free) struct buffer fresh = {0};
    bool complete = buffer_room(&fresh, count * sizeof(struct member *)) || fail_memory(error);
    for (size_t i = 0; complete && i < count; i++) {
        const struct snapshot_entry *entry =
            &BUFFER_ITEMS(&snapshot->entries, struct snapshot_entry)[i];
        struct member *member = listed_at(members, entry->path);
        if (!member || member->is_superseded || !is_same(&member->entry, entry))
            member = member_new(members, entry, error);
        if ((complete = member))
            push_member(&fresh, member);
    }
    if (complete) {
        struct buffer old = members->listed;
        members->listed = fresh;
        fresh = old;
    }
    mark_listed(&fresh, false);
    mark_listed(&members->listed, true);
    for (size_t i = 0; fresh.data && i < MEMBER_COUNT(&fresh); i++)
        drop_if_unused(members, MEMBERS(&fresh)[i]);
    return complete;
}

const struct snapshot_entry *members_remember(void *members, struct span path)
{
    const struct member *member = listed_at(members, path);
    return member ? &member->entry : NULL;
}

struct member *member_acquire(struct members *members, uint32_t serial, struct error *error)
{
    HOLD(&members->lock);
    struct member **found =
        tfind(&(struct member){.serial = serial}, &members->by_serial, serial_order);
    if (!found) {
        error_set(error, ERROR_STALE, "that model has been replaced or deleted; try again");
        return NULL;
    }
    (*found)->holders++;
    return *found;
}

void member_release(struct members *members, struct member *member)
{
    HOLD(&members->lock);
    member->holders--;
    drop_if_unused(members, member);
}

void member_leave_model(struct members *members, struct member *member)
{
    HOLD(&members->lock);
    if (--member->users == 0)
        close_idle_models(members, IDLE_WEIGHT, ALWAYS_KEPT);
}

void members_release_all(struct members *members, struct buffer *acquired)
{
    for (size_t i = 0; i < MEMBER_COUNT(acquired); i++)
        member_release(members, MEMBERS(acquired)[i]);
    buffer_free(acquired);
}

struct member *member_acquire_at(struct members *members, struct span path)
{
    HOLD(&members->lock);
    struct member *member = listed_at(members, path);
    if (member)
        member->holders++;
    return member;
}

static bool acquire_into(struct buffer *found, struct member *member, struct error *error)
{
    push_member(found, member);
    member->holders += !found->failed;
    return buffer_ok(found, error);
}

bool members_acquire_within(struct members *members, struct span folder, struct buffer *found,
                            struct error *error)
{
    HOLD(&members->lock);
    for (size_t i = 1; i < MEMBER_COUNT(&members->listed); i++) {
        struct member *member = MEMBERS(&members->listed)[i];
        if (span_equal(span_parent(member->entry.path), folder) &&
            !acquire_into(found, member, error))
            return false;
    }
    return true;
}

bool members_acquire_open(struct members *members, struct buffer *found, struct error *error)
{
    HOLD(&members->lock);
    for (size_t i = 0; i < MEMBER_COUNT(&members->open); i++)
        if (MEMBERS(&members->open)[i]->is_listed &&
            !acquire_into(found, MEMBERS(&members->open)[i], error))
            return false;
    return true;
}

uint64_t members_use_count(struct members *members)
{
    HOLD(&members->lock);
    return members->use_count;
}

bool member_is_current(struct member *member, bool *current, struct error *error)
{
    struct model_version now;
    supersede_if_parts_changed(member);
    bool known = location_version(&member->entry.location, &now, error);
    *current = known && !member->is_superseded && now.all == member->entry.version.all;
    return known;
}

/* Node numbers follow from all of this, so a model that differs in any of it is another member. */
static uint64_t hash_content(const struct model *model)
{
    uint64_t hash = problems_count(&model->problems);
    for (size_t i = 0; i < model_file_count(model); i++)
        hash = span_hash(span_of(model_file(model, i)->path),
                         hash + file_identity(model_file(model, i)));
    for (size_t i = 0; i < model->assets.count; i++) {
        const struct asset *asset = &model->assets.items[i];
        hash = span_hash(span_of(asset->link ? asset->link : ""), span_hash(asset->name, hash));
    }
    return hash;
}

static bool keep_parts(struct member *member, const struct model *model, struct error *error)
{
    size_t count = BUFFER_COUNT(&model->parts, struct part_stamp);
    if (!count || member->part_count)
        return true;
    struct part_stamp *parts = ARENA_NEW(&member->arena, struct part_stamp, count, error);
    if (!parts)
        return false;
    for (size_t i = 0; i < count; i++) {
        parts[i] = BUFFER_ITEMS(&model->parts, struct part_stamp)[i];
        if (!(parts[i].path = arena_copy(&member->arena, span_of(parts[i].path), error)))
            return false;
    }
    member->parts = parts;
    member->part_count = count;
    return true;
}

/* It is opened before any thread can ask for its time, which is that of what it starts from. */
static struct model *open_computed(struct member *member, const struct model_options *options,
                                   const struct derivation *derivation, struct error *error)
{
    struct model *model = derived_open(member->entry.given, options, derivation, error);
    if (!model || location_version(location_on_disk(model), &member->entry.version, error))
        return model;
    model_close(model);
    return NULL;
}

/* The files are examined after they are opened, so those held are the ones that were listed. */
static struct model *open_listed(struct members *members, struct member *member, bool was_closed,
                                 struct error *error)
{
    /* What had been read of a tensor was forgotten with its model, and so cannot count any more. */
    struct model_options options = members->options;
    if ((member->entry.may_be_torn || was_closed) && options.verification != VERIFY_NEVER)
        options.verification = VERIFY_FIRST;
    if (member->entry.given)
        return open_computed(member, &options, &members->derivation, error);
    struct model *model = model_open(&member->entry.location, &options, error);
    if (!members->come_and_go)
        return model;
    if (model && !keep_parts(member, model, error)) {
        model_close(model);
        return NULL;
    }

    if (model && !was_closed)
        member->content = hash_content(model);
    else if (model && member->content != hash_content(model))
        member->is_superseded = true;
    bool current = true;
    if (member_is_current(member, &current, error) && !current)
        error_set(error, ERROR_STALE, "%s has been replaced or deleted; try again",
                  member->entry.location.path);
    if (!current)
        model_close(model);
    return current ? model : NULL;
}

static bool keep_open(struct members *members, struct member *member, struct model *model,
                      struct error *error)
{
    push_member(&members->open, member);
    if (members->open.failed) {
        members->open.failed = false;
        model_close(model);
        return fail_memory(error);
    }
    member->model = model;
    return true;
}

const struct model *member_model(struct members *members, struct member *member,
                                 struct error *error)
{
    HOLD(&members->lock);
    while (member->is_opening)
        pthread_cond_wait(&members->opened, &members->lock);
    member->last_use = ++members->use_count;

    for (int attempt = 0; !member->model && attempt < 2; attempt++) {
        bool was_closed = member->was_closed;
        member->is_opening = true;
        pthread_mutex_unlock(&members->lock);
        struct model *model = open_listed(members, member, was_closed, error);
        pthread_mutex_lock(&members->lock);
        member->is_opening = false;
        pthread_cond_broadcast(&members->opened);
        if (model ? keep_open(members, member, model, error)
                  : error->code != ERROR_NO_MEMORY && error->code != ERROR_NO_DESCRIPTORS)
            break;
        close_idle_models(members, 0, 0);
    }
    member->users += member->model != NULL;
    return member->model;
}

void members_init(struct members *members, const struct tree_options *options)
{
    *members = (struct members){.options = options->model,
                                .derivation = options->derivation,
                                .come_and_go = options->all,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .opened = PTHREAD_COND_INITIALIZER};
    members->options.lenient = members->options.is_watched = options->all;
}

void members_free(struct members *members)
{
    tdestroy(members->by_serial, member_free);
    buffer_free(&members->listed);
    buffer_free(&members->open);
    pthread_mutex_destroy(&members->lock);
    pthread_cond_destroy(&members->opened);
}
