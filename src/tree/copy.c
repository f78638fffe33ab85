#include "tree/copy.h"

#include "base/interrupt.h"
#include "base/path.h"
#include "base/thread.h"
#include "output/transfer.h"
#include "tree/resolve.h"
#include "tree/source_guard.h"
#include "tree/walk.h"
#include "view/export.h"

#include <fcntl.h>

#define FILES_PER_BATCH 4096

struct pending_file {
    node_id id;
    const char *origin; /* in the tree */
    const char *path;   /* below the destination */
};

struct copier {
    struct tree *tree;
    struct destination destination;
    const char *name; /* that the copy has there; empty if it is the destination itself */
    size_t top_size;  /* of the path in the tree that is copied */
    struct source_guard guard;
    const struct copy_observer *observer;
    struct buffer batch; /* of pending files, which are copied side by side */
    struct arena batch_paths;
};

static void copier_free(struct copier *copier)
{
    source_guard_free(&copier->guard);
    close_descriptor(&copier->destination.fd);
    buffer_free(&copier->batch);
    arena_free(&copier->batch_paths);
}

static bool read_file(void *file, uint64_t offset, char *out, size_t size, struct error *error)
{
    return tree_file_read(file, offset, out, size, error);
}

static void tell_unreadable(void *context, const char *path, const struct error *error)
{
    const struct copier *copier = context;
    copier->observer->on_unreadable(copier->observer->context, path, error);
}

/* A file that cannot be read is left out. Failing to write ends the whole copy. */
static bool skip_unreadable(struct copier *copier, const char *path, const struct error *error)
{
    if (error->code == ERROR_INTERRUPTED)
        return false;
    tell_unreadable(copier, path, error);
    return true;
}

static bool tell_losses(const struct copy_observer *observer, const struct tree_file *file,
                        const char *origin, struct error *error)
{
    AUTO(buffer_free) struct buffer losses = {0};
    struct span line;
    if (!export_print_losses(&losses, tree_file_model(file), origin, error))
        return error_is_permanent(error);
    for (size_t at = 0; span_next_part(buffer_span(&losses), '\n', &at, &line);)
        if (line.size)
            observer->on_loss(observer->context, line);
    return true;
}

static bool copy_file(void *context, size_t job, struct error *error)
{
    struct copier *copier = context;
    const struct pending_file *pending = &BUFFER_ITEMS(&copier->batch, struct pending_file)[job];
    const char *origin = pending->origin;
    AUTO(tree_file_release)
    struct tree_file *file = tree_file_open(copier->tree, pending->id, error);
    if (!file)
        return skip_unreadable(copier, origin, error);
    AUTO(output_end) struct output output;
    struct payload payload = {.size = tree_file_size(file), .read = read_file, .context = file};
    if (!output_begin(&output, &copier->destination, pending->path, error) ||
        !source_guard_allows(&copier->guard, &output, error))
        return false;
    output.withheld = tree_file_model(file)->withheld;
    if (!output_create_file(&output, error))
        return false;
    if (output_fill(&output, &payload, &copier->observer->work->done, error))
        return output_commit(&output, error) && tell_losses(copier->observer, file, origin, error);
    return !output.failed_to_write && skip_unreadable(copier, origin, error);
}

static bool copy_batch(struct copier *copier, struct error *error)
{
    bool copied =
        buffer_ok(&copier->batch, error) &&
        parallel_for(BUFFER_COUNT(&copier->batch, struct pending_file), copy_file, copier, error);
    copier->batch.size = 0;
    arena_reset(&copier->batch_paths);
    return copied;
}

static const char *destined_path(struct copier *copier, const char *origin, struct error *error)
{
    const char *below = origin + copier->top_size;
    below += *below == '/';
    return arena_printf(&copier->batch_paths, error, "%s%s%s", copier->name,
                        *copier->name && *below ? "/" : "", below);
}

static bool queue_file(struct copier *copier, const struct node *node, const char *origin,
                       const char *path, struct error *error)
{
    struct pending_file pending = {.id = node->id, .path = path};
    pending.origin = arena_copy(&copier->batch_paths, span_of(origin), error);
    if (!pending.origin)
        return false;
    BUFFER_PUSH(&copier->batch, pending);
    copier->observer->work->total += node->size;
    if (BUFFER_COUNT(&copier->batch, struct pending_file) < FILES_PER_BATCH)
        return true;
    return copy_batch(copier, error);
}

static bool copy_link(struct copier *copier, node_id id, const char *origin, struct output *output,
                      struct error *error)
{
    AUTO(buffer_free) struct buffer target = {0};
    if (!tree_read_link(copier->tree, id, &target, error))
        return skip_unreadable(copier, origin, error);
    /* What is there may be the model's own: any file, or a link like an asset's. */
    struct stat status;
    bool exists = output_exists(output, &status);
    if (exists && !S_ISLNK(status.st_mode))
        return fail(error, ERROR_WRONG_KIND,
                    "%s is in the way of a link; remove it, or copy elsewhere", output->path.data);
    if (exists && span_starts_with(buffer_span(&target), "/"))
        return true;
    if (!source_guard_allows(&copier->guard, output, error))
        return false;
    if (!output_create_link(output, buffer_text(&target), error))
        return false;
    return output_commit(output, error);
}

static bool copy_node(struct tree_walk *walk, const struct node *node, struct error *error)
{
    struct copier *copier = walk->context;
    const char *origin = buffer_text(&walk->path);
    const char *path = destined_path(copier, origin, error);
    if (!path || !keep_going(error))
        return false;
    if (node->kind == NODE_FILE)
        return queue_file(copier, node, origin, path, error);
    AUTO(output_end) struct output output;
    if (!output_begin(&output, &copier->destination, path, error))
        return false;
    if (node->kind == NODE_DIRECTORY)
        return output_make_directory(&output, error);
    return copy_link(copier, node->id, origin, &output, error);
}

static bool choose_destination(struct copier *copier, const char *path, const char *given,
                               bool is_tree, struct arena *arena, struct error *error)
{
    struct span trimmed = span_of(is_directory(given) ? path : given);
    while (span_strip_suffix(&trimmed, "/")) {
    }
    const char *named = arena_copy(arena, trimmed, error);
    if (!named)
        return false;
    copier->name = path_name(named);
    if (is_directory(given)) {
        copier->destination.path = given;
        if (span_among(span_of(copier->name), (const char *[]){".", "..", NULL}))
            copier->name = "";
    } else if (!*copier->name || (!is_tree && span_ends_with(span_of(given), "/"))) {
        return fail(error, ERROR_NOT_FOUND, "%s is not a directory; make it first", given);
    } else {
        copier->destination.path = path_directory(named, arena, error);
        if (!copier->destination.path)
            return false;
    }
    copier->destination.fd = open(copier->destination.path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return copier->destination.fd >= 0 || fail_errno(error, "write into", copier->destination.path);
}

bool tree_copy(struct tree *tree, const struct copy_request *request,
               const struct copy_observer *observer, struct error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(copier_free)
    struct copier copier = {.tree = tree,
                            .destination.fd = -1,
                            .guard = source_guard_of(tree, request->source),
                            .observer = observer};
    AUTO(tree_walk_free)
    struct tree_walk walk = {.tree = tree,
                             .is_recursive = true,
                             .measures = true,
                             .needs_every_tensor = true,
                             .visit = copy_node,
                             .on_unreadable = tell_unreadable,
                             .context = &copier};
    struct node node;
    if (!tree_resolve(tree, request->path, &node, error))
        return false;
    bool is_tree = node.kind == NODE_DIRECTORY;
    if (!choose_destination(&copier, request->path, request->destination, is_tree, &arena, error))
        return false;
    buffer_add_text(&walk.path, request->path);
    while (span_ends_with(buffer_span(&walk.path), "/"))
        walk.path.size--;
    copier.top_size = walk.path.size;
    if (*copier.name && !copy_node(&walk, &node, error))
        return false;
    if (is_tree && !tree_walk_directory(&walk, node.id, error))
        return false;
    return copy_batch(&copier, error);
}
