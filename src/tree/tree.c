#include "tree/tree.h"

#include "base/path.h"
#include "base/thread.h"
#include "model/whole.h"
#include "tree/collection.h"
#include "tree/families.h"
#include "tree/place.h"

#include <sys/queue.h>

_Static_assert(SERIAL_BITS + PLACE_BITS < 64, "a node's id holds a member and a place in it");

/* A node, and the member that it lies in, which is kept meanwhile. */
struct visit {
    struct tree *tree;
    struct member *member;
    struct place place;
    const struct model *model;
};

struct tree_directory {
    LIST_ENTRY(tree_directory) others;
    struct visit visit;
    struct place_directory in_model;
    struct buffer children; /* of a folder: its members as they were when it was opened */
};

struct tree_file {
    LIST_ENTRY(tree_file) others;
    struct visit visit;
    struct view_file content;
};

struct tree {
    struct collection collection;
    bool follows_source;
    pthread_mutex_t lock; /* for the lists. An unmount need not close what is open. */
    LIST_HEAD(, tree_directory) directories;
    LIST_HEAD(, tree_file) files;
};

struct tree *tree_open(const char *const *paths, size_t count, const struct tree_options *options,
                       struct error *error)
{
    struct tree *tree = malloc(sizeof *tree);
    if (!tree) {
        (void)fail_memory(error);
        return NULL;
    }
    *tree = (struct tree){.follows_source = options->all, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (collection_open(&tree->collection, paths, count, options, error))
        return tree;
    tree_close(tree);
    return NULL;
}

void tree_close(struct tree *tree)
{
    if (!tree)
        return;
    for (struct tree_file *file = LIST_FIRST(&tree->files), *next; file; file = next) {
        next = LIST_NEXT(file, others);
        tree_file_close(file);
    }
    for (struct tree_directory *directory = LIST_FIRST(&tree->directories), *next; directory;
         directory = next) {
        next = LIST_NEXT(directory, others);
        tree_directory_close(directory);
    }
    collection_close(&tree->collection);
    pthread_mutex_destroy(&tree->lock);
    free(tree);
}

bool tree_watch(struct tree *tree, struct error *error)
{
    return collection_watch(&tree->collection, error);
}

const struct model *tree_open_model(const struct tree *tree, size_t n)
{
    const struct buffer *listed = &tree->collection.members.listed;
    for (size_t i = 0; !tree->follows_source && i < MEMBER_COUNT(listed); i++)
        if (MEMBERS(listed)[i]->model && n-- == 0)
            return MEMBERS(listed)[i]->model;
    return NULL;
}

static void visit_end(struct visit *visit)
{
    if (visit->model)
        member_leave_model(&visit->tree->collection.members, visit->member);
    if (visit->member)
        member_release(&visit->tree->collection.members, visit->member);
}

static bool visit_begin(struct visit *visit, struct tree *tree, node_id id, struct error *error)
{
    uint32_t serial = (uint32_t)((id - ROOT_NODE) >> PLACE_BITS);
    *visit = (struct visit){tree, member_acquire(&tree->collection.members, serial, error),
                            place_unpack(id - ROOT_NODE)};
    return visit->member;
}

static bool visit_model(struct visit *visit, struct error *error)
{
    struct collection *collection = &visit->tree->collection;
    visit->model = member_model(&collection->members, visit->member, error);
    if (!visit->model && error->code == ERROR_STALE)
        collection->is_outdated = true;
    return visit->model;
}

/* Opens no model, so a run can be listed without reading its indexes. */
static struct node describe(const struct tree *tree, const struct member *member,
                            struct place place)
{
    const struct rule *rule = place_rule(place);
    bool is_link = member->entry.kind == MEMBER_LINK;
    return (struct node){
        .id = ((uint64_t)member->serial << PLACE_BITS | place_pack(place)) + ROOT_NODE,
        .kind = is_link ? NODE_LINK : rule->kind,
        .mtime = member->entry.version.mtime,
        .size = is_link ? strlen(member->entry.target) : 0,
        .is_measured = rule->kind == NODE_DIRECTORY,
        .is_costly = rule->view && rule->view->is_costly,
        .is_live = rule->view && rule->view->is_live,
        .may_change = tree->follows_source && place.row == 0,
    };
}

/* Close the file whether or not this succeeds. */
static bool open_view(struct view_file *file, const struct model *model, struct place place,
                      struct error *error)
{
    struct subject subject;
    *file = (struct view_file){.lock = PTHREAD_MUTEX_INITIALIZER};
    return place_subject(model, place, &subject, error) &&
           view_open(file, place_rule(place)->view, &subject, error);
}

static bool measure(const struct model *model, struct node *node, struct error *error)
{
    if (node->is_measured)
        return true;
    AUTO(view_close) struct view_file file;
    node->is_unreadable = !open_view(&file, model, place_unpack(node->id - ROOT_NODE), error);
    node->size = node->is_unreadable ? 0 : file.size;
    node->is_measured = !node->is_unreadable || error_is_in_files(error);
    return node->is_measured;
}

bool tree_stat(struct tree *tree, node_id id, struct node *node, struct error *error)
{
    AUTO(visit_end) struct visit visit;
    if (!visit_begin(&visit, tree, id, error))
        return false;
    *node = describe(tree, visit.member, visit.place);
    return node->is_measured || (visit_model(&visit, error) && measure(visit.model, node, error));
}

static bool is_kind(const struct visit *visit, enum node_kind kind, struct error *error)
{
    return describe(visit->tree, visit->member, visit->place).kind == kind ||
           fail(error, ERROR_WRONG_KIND, "not a %s",
                (const char *[]){"directory", "file", "link"}[kind]);
}

static bool lookup_member(struct tree *tree, struct span folder, struct span name,
                          struct node *node, struct error *error)
{
    AUTO(buffer_free) struct buffer path = {0};
    buffer_add_span(&path, folder);
    buffer_add_text(&path, folder.size ? "/" : "");
    buffer_add_span(&path, name);
    if (!buffer_ok(&path, error) || !collection_refresh(&tree->collection, error))
        return false;
    AUTO(visit_end)
    struct visit child = {tree, member_acquire_at(&tree->collection.members, buffer_span(&path))};
    *node = child.member ? describe(tree, child.member, child.place)
                         : (struct node){.may_change = tree->follows_source};
    return true;
}

bool tree_lookup(struct tree *tree, node_id parent, struct span name, struct node *node,
                 struct error *error)
{
    AUTO(visit_end) struct visit visit;
    *node = (struct node){0};
    if (!visit_begin(&visit, tree, parent, error) || !is_kind(&visit, NODE_DIRECTORY, error))
        return false;
    if (visit.member->entry.kind == MEMBER_FOLDER)
        return lookup_member(tree, visit.member->entry.path, name, node, error);
    struct place_directory directory;
    struct place_entry entry;
    if (!visit_model(&visit, error) || !place_enter(visit.model, visit.place, &directory, error) ||
        !place_lookup(&directory, name, &entry, error))
        return false;
    if (entry.found)
        *node = describe(tree, visit.member, entry.place);
    return !entry.found || measure(visit.model, node, error);
}

bool tree_read_link(struct tree *tree, node_id id, struct buffer *target, struct error *error)
{
    AUTO(visit_end) struct visit visit;
    if (!visit_begin(&visit, tree, id, error) || !is_kind(&visit, NODE_LINK, error))
        return false;
    if (visit.member->entry.kind == MEMBER_LINK) {
        buffer_add_text(target, visit.member->entry.target);
        return buffer_ok(target, error);
    }
    if (!visit_model(&visit, error))
        return false;
    AUTO(view_close) struct view_file file;
    if (!open_view(&file, visit.model, visit.place, error))
        return false;
    buffer_add_span(target, buffer_span(&file.rendered));
    return buffer_ok(target, error);
}

static bool enter(struct tree_directory *directory, struct error *error)
{
    struct visit *visit = &directory->visit;
    struct collection *collection = &visit->tree->collection;
    if (visit->member->entry.kind == MEMBER_FOLDER)
        return collection_refresh(collection, error) &&
               members_acquire_within(&collection->members, visit->member->entry.path,
                                      &directory->children, error);
    return visit_model(visit, error) &&
           place_enter(visit->model, visit->place, &directory->in_model, error);
}

struct tree_directory *tree_directory_open(struct tree *tree, node_id id, struct error *error)
{
    struct tree_directory *directory = calloc(1, sizeof *directory);
    if (!directory) {
        (void)fail_memory(error);
        return NULL;
    }
    pthread_mutex_lock(&tree->lock);
    LIST_INSERT_HEAD(&tree->directories, directory, others);
    pthread_mutex_unlock(&tree->lock);
    if (visit_begin(&directory->visit, tree, id, error) &&
        is_kind(&directory->visit, NODE_DIRECTORY, error) && enter(directory, error))
        return directory;
    tree_directory_close(directory);
    return NULL;
}

void tree_directory_close(struct tree_directory *directory)
{
    struct tree *tree = directory->visit.tree;
    pthread_mutex_lock(&tree->lock);
    LIST_REMOVE(directory, others);
    pthread_mutex_unlock(&tree->lock);
    members_release_all(&tree->collection.members, &directory->children);
    visit_end(&directory->visit);
    free(directory);
}

bool tree_directory_is_fixed(const struct tree_directory *directory)
{
    return directory->visit.model || !directory->visit.tree->follows_source;
}

bool tree_directory_require_complete(const struct tree_directory *directory, struct error *error)
{
    const struct visit *visit = &directory->visit;
    if (!visit->model || directory->in_model.has_fixed_children)
        return true;
    const struct family *family = place_rule(visit->place)->family;
    bool lists_tensors = family == &tensors_by_path || family == &tensors_by_name;
    return !lists_tensors || model_require_listed(visit->model, error);
}

bool tree_directory_next(const struct tree_directory *directory, uint64_t *position,
                         struct tree_entry *entry, struct error *error)
{
    const struct visit *visit = &directory->visit;
    entry->node = (struct node){0};
    if (visit->model) {
        struct place_entry found;
        if (!place_next(&directory->in_model, position, &found, error))
            return false;
        if (found.found) {
            stpcpy(entry->name, found.name);
            entry->node = describe(visit->tree, visit->member, found.place);
        }
    } else if (*position < MEMBER_COUNT(&directory->children)) {
        const struct member *child = MEMBERS(&directory->children)[(*position)++];
        *stpncpy(entry->name, path_name(child->entry.path.data), NAME_MAX) = '\0';
        entry->node = describe(visit->tree, child, (struct place){0});
    }
    return true;
}

bool tree_directory_measure(const struct tree_directory *directory, struct node *entry,
                            struct error *error)
{
    return measure(directory->visit.model, entry, error);
}

struct tree_file *tree_file_open(struct tree *tree, node_id id, struct error *error)
{
    struct tree_file *file = malloc(sizeof *file);
    if (!file) {
        (void)fail_memory(error);
        return NULL;
    }
    *file = (struct tree_file){.content.lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&tree->lock);
    LIST_INSERT_HEAD(&tree->files, file, others);
    pthread_mutex_unlock(&tree->lock);
    struct visit *visit = &file->visit;
    if (visit_begin(visit, tree, id, error) && is_kind(visit, NODE_FILE, error) &&
        visit_model(visit, error) && open_view(&file->content, visit->model, visit->place, error))
        return file;
    tree_file_close(file);
    return NULL;
}

void tree_file_close(struct tree_file *file)
{
    struct tree *tree = file->visit.tree;
    pthread_mutex_lock(&tree->lock);
    LIST_REMOVE(file, others);
    pthread_mutex_unlock(&tree->lock);
    view_close(&file->content);
    visit_end(&file->visit);
    free(file);
}

uint64_t tree_file_size(const struct tree_file *file)
{
    return file->content.size;
}

const struct model *tree_file_model(const struct tree_file *file)
{
    return file->visit.model;
}

bool tree_file_is_live(const struct tree_file *file)
{
    return file->content.view->is_live;
}

bool tree_file_read(struct tree_file *file, uint64_t offset, void *out, size_t size,
                    struct error *error)
{
    if (view_read(&file->content, offset, out, size, error))
        return true;
    /* A version leaves out side files such as assets, so this may be the first sign. */
    struct tree *tree = file->visit.tree;
    if (error->code == ERROR_CHANGED && tree->follows_source) {
        file->visit.member->is_superseded = true;
        tree->collection.is_outdated = true;
    }
    return false;
}

void tree_release(struct tree **tree)
{
    tree_close(*tree);
}

void tree_directory_release(struct tree_directory **directory)
{
    if (*directory)
        tree_directory_close(*directory);
}

void tree_file_release(struct tree_file **file)
{
    if (*file)
        tree_file_close(*file);
}
