/* smtool cp */
#include "base/interrupt.h"
#include "base/path.h"
#include "base/thread.h"
#include "output/transfer.h"
#include "tool/progress.h"
#include "tool/signals.h"
#include "tool/source_guard.h"
#include "tool/walk.h"
#include "tree/resolve.h"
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
    struct progress progress;
    struct buffer batch; /* of pending files, which are copied side by side */
    struct arena batch_paths;
    atomic_bool met_damage;
    atomic_bool met_trouble;
};

static void copier_free(struct copier *copier)
{
    progress_stop(&copier->progress);
    source_guard_free(&copier->guard);
    close_descriptor(&copier->destination.fd);
    buffer_free(&copier->batch);
    arena_free(&copier->batch_paths);
}

static bool read_file(void *file, uint64_t offset, char *out, size_t size, struct error *error)
{
    return tree_file_read(file, offset, out, size, error);
}

/* A file that cannot be read is left out. Failing to write ends the whole copy. */
static bool skip_unreadable(struct copier *copier, const char *path, const struct error *error)
{
    if (error->code == ERROR_INTERRUPTED)
        return false;
    *(report_unreadable(path, error) == OUTCOME_TROUBLE ? &copier->met_trouble
                                                        : &copier->met_damage) = true;
    return true;
}

static bool say_losses(const struct tree_file *file, const char *origin, struct error *error)
{
    AUTO(buffer_free) struct buffer losses = {0};
    struct span line;
    if (!export_print_losses(&losses, tree_file_model(file), origin, error))
        return error_is_permanent(error);
    for (size_t at = 0; span_next_part(buffer_span(&losses), '\n', &at, &line);)
        if (line.size)
            say("%.*s", (int)line.size, line.data);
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
    struct payload payload = {tree_file_size(file), read_file, file};
    if (!output_begin(&output, &copier->destination, pending->path, error) ||
        !source_guard_allows(&copier->guard, &output, error))
        return false;
    output.withheld = tree_file_model(file)->withheld;
    if (!output_create_file(&output, error))
        return false;
    if (output_fill(&output, &payload, &copier->progress.work.done, error))
        return output_commit(&output, error) && say_losses(file, origin, error);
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

static bool copy_node(struct copier *copier, const struct node *node, const char *origin,
                      struct error *error)
{
    const char *path = destined_path(copier, origin, error);
    if (!path || !keep_going(error))
        return false;
    if (node->kind == NODE_FILE) {
        struct pending_file pending = {
            node->id, arena_copy(&copier->batch_paths, span_of(origin), error), path};
        if (!pending.origin)
            return false;
        BUFFER_PUSH(&copier->batch, pending);
        copier->progress.work.total += node->size;
        return BUFFER_COUNT(&copier->batch, struct pending_file) < FILES_PER_BATCH ||
               copy_batch(copier, error);
    }
    AUTO(output_end) struct output output;
    AUTO(buffer_free) struct buffer target = {0};
    struct stat status;
    if (!output_begin(&output, &copier->destination, path, error))
        return false;
    if (node->kind == NODE_DIRECTORY)
        return output_make_directory(&output, error);
    if (!tree_read_link(copier->tree, node->id, &target, error))
        return skip_unreadable(copier, origin, error);
    /* What is there may be the model's own: any file, or a link like an asset's. */
    bool exists = output_exists(&output, &status);
    if (exists && !S_ISLNK(status.st_mode))
        return fail(error, ERROR_WRONG_KIND,
                    "%s is in the way of a link; remove it, or copy elsewhere", output.path.data);
    if (exists && span_starts_with(buffer_span(&target), "/"))
        return true;
    return source_guard_allows(&copier->guard, &output, error) &&
           output_create_link(&output, buffer_text(&target), error) &&
           output_commit(&output, error);
}

static bool visit_node(struct walk *walk, const struct node *node)
{
    struct error error;
    if (copy_node(walk->context, node, buffer_text(&walk->path), &error))
        return true;
    walk_note(walk, error.code == ERROR_INTERRUPTED ? OUTCOME_TROUBLE : give_up(&error));
    return false;
}

/* As with cp -r: into DEST if that is a directory, else as DEST. */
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
    } else if (!(copier->destination.path = path_directory(named, arena, error))) {
        return false;
    }
    copier->destination.fd = open(copier->destination.path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return copier->destination.fd >= 0 || fail_errno(error, "write into", copier->destination.path);
}

static enum outcome copy(struct tree *tree, const struct invocation *invocation)
{
    const char *path = invocation->operands[1];
    AUTO(arena_free) struct arena arena = {0};
    AUTO(copier_free)
    struct copier copier = {
        tree, {.fd = -1}, .guard = source_guard_of(tree, invocation->operands[0])};
    AUTO(walk_free)
    struct walk walk = {.tree = tree,
                        .is_recursive = true,
                        .measures = true,
                        .visit = visit_node,
                        .context = &copier,
                        .needs_every_tensor = true};
    struct error error;
    struct node node;
    if (!tree_resolve(tree, path, &node, &error) ||
        !choose_destination(&copier, path, invocation->operands[2], node.kind == NODE_DIRECTORY,
                            &arena, &error))
        return give_up(&error);
    progress_start(&copier.progress, "copying", 0);
    buffer_add_text(&walk.path, path);
    while (span_ends_with(buffer_span(&walk.path), "/"))
        walk.path.size--;
    copier.top_size = walk.path.size;
    if ((*copier.name && !visit_node(&walk, &node)) ||
        (node.kind == NODE_DIRECTORY && !walk_directory(&walk, node.id)))
        return OUTCOME_TROUBLE;
    if (!copy_batch(&copier, &error))
        return error.code == ERROR_INTERRUPTED ? OUTCOME_TROUBLE : give_up(&error);
    walk_note(&walk, copier.met_trouble  ? OUTCOME_TROUBLE
                     : copier.met_damage ? OUTCOME_PROBLEMS
                                         : OUTCOME_FINE);
    return walk.outcome;
}

static enum outcome run(const struct invocation *invocation)
{
    AUTO(tree_release) struct tree *tree = open_tree_of(invocation);
    if (!tree)
        return OUTCOME_TROUBLE;
    signals_defer();
    enum outcome outcome = copy(tree, invocation);
    signals_deliver();
    return outcome;
}

/* Directories are always copied whole, but fingers are used to these. */
static const struct command_option options[] = {
    {"r", false, take_flag}, {"R", false, take_flag}, {0}};

const struct command cp_command = {
    .name = "cp",
    .usage = "MODEL PATH DEST",
    .purpose = "Copy a file or a directory out of that tree.",
    .run = run,
    .least_operands = 3,
    .most_operands = 3,
    .takes_all = true,
    .verification = VERIFY_AS_READ,
    .settings_size = sizeof(bool),
    .options = options,
};
