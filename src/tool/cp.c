/* smtool cp */
#include "base/interrupt.h"
#include "base/thread.h"
#include "tool/output.h"
#include "tool/progress.h"
#include "tool/walk.h"
#include "tree/resolve.h"

#include <fcntl.h>
#include <signal.h>

#define CHUNK_SIZE (256 * KIB)
#define BYTES_PER_JOB (4 * MIB)
#define FILES_PER_BATCH 4096

struct pending_file {
    node_id id;
    const char *path; /* below the destination */
};

struct copier {
    struct tree *tree;
    struct destination destination;
    struct progress progress;
    struct buffer batch; /* of pending files, which are copied side by side */
    struct arena batch_paths;
    atomic_bool met_damage;
    atomic_bool met_trouble;
};

static void copier_free(struct copier *copier)
{
    progress_stop(&copier->progress);
    close_descriptor(&copier->destination.fd);
    buffer_free(&copier->batch);
    arena_free(&copier->batch_paths);
}

struct transfer {
    struct copier *copier;
    struct tree_file *file;
    struct output output;
    atomic_bool failed_to_write;
};

static bool copy_part(void *context, size_t job, struct error *error)
{
    struct transfer *transfer = context;
    uint64_t end = MIN((job + 1) * BYTES_PER_JOB, tree_file_size(transfer->file));
    AUTO(free_pointer) char *chunk = malloc(MIN(end, CHUNK_SIZE));
    if (!chunk)
        return fail_memory(error);
    for (uint64_t at = job * BYTES_PER_JOB; at < end; at += CHUNK_SIZE) {
        size_t size = MIN(end - at, CHUNK_SIZE);
        if (!tree_file_read(transfer->file, at, chunk, size, error))
            return false;
        if (!output_write(&transfer->output, at, chunk, size, error)) {
            transfer->failed_to_write = true;
            return false;
        }
        transfer->copier->progress.done += size;
    }
    return true;
}

static bool spares_source(const struct transfer *transfer, struct error *error)
{
    struct stat status;
    const char *path = transfer->output.path.data;
    bool exists = output_exists(&transfer->output, &status) &&
                  (!S_ISLNK(status.st_mode) || stat(path, &status) == 0);
    return !exists || !model_reads(tree_file_model(transfer->file), &status) ||
           fail(error, ERROR_DENIED, "%s is one of the model's own files; copy elsewhere", path);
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

static bool copy_file(void *context, size_t job, struct error *error)
{
    struct copier *copier = context;
    const struct pending_file *pending = &BUFFER_ITEMS(&copier->batch, struct pending_file)[job];
    AUTO(tree_file_release)
    struct tree_file *file = tree_file_open(copier->tree, pending->id, error);
    if (!file)
        return skip_unreadable(copier, pending->path, error);
    struct transfer transfer = {copier, file};
    bool going = output_begin(&transfer.output, &copier->destination, pending->path, error) &&
                 spares_source(&transfer, error) && output_create_file(&transfer.output, error);
    if (going &&
        parallel_for(divide_up(tree_file_size(file), BYTES_PER_JOB), copy_part, &transfer, error))
        going = output_commit(&transfer.output, error);
    else if (going)
        going = !transfer.failed_to_write && skip_unreadable(copier, pending->path, error);
    output_end(&transfer.output);
    return going;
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

static bool copy_node(struct copier *copier, const struct node *node, const char *path,
                      struct error *error)
{
    if (!keep_going(error))
        return false;
    if (node->kind == NODE_FILE) {
        struct pending_file pending = {node->id,
                                       arena_copy(&copier->batch_paths, span_of(path), error)};
        if (!pending.path)
            return false;
        BUFFER_PUSH(&copier->batch, pending);
        copier->progress.total += node->size;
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
        return skip_unreadable(copier, path, error);
    /* What is there may be the model's own: any file, or a link like an asset's. */
    bool exists = output_exists(&output, &status);
    if (exists && !S_ISLNK(status.st_mode))
        return fail(error, ERROR_WRONG_KIND,
                    "%s is in the way of a link; remove it, or copy elsewhere", output.path.data);
    if (exists && span_starts_with(buffer_span(&target), "/"))
        return true;
    return output_create_link(&output, buffer_text(&target), error) &&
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

/* As with cp -r: into DEST if that is a directory, else as DEST. An empty name means DEST itself.
 */
static bool choose_destination(struct copier *copier, const char *path, const char *given,
                               bool is_tree, const char **name, struct arena *arena,
                               struct error *error)
{
    struct span trimmed = span_of(is_directory(given) ? path : given);
    while (span_strip_suffix(&trimmed, "/")) {
    }
    const char *named = arena_copy(arena, trimmed, error);
    if (!named)
        return false;
    *name = path_name(named);
    if (is_directory(given)) {
        copier->destination.path = given;
        if (span_among(span_of(*name), (const char *[]){".", "..", NULL}))
            *name = "";
    } else if (!**name || (!is_tree && span_ends_with(span_of(given), "/"))) {
        return fail(error, ERROR_NOT_FOUND, "%s is not a directory; make it first", given);
    } else if (!(copier->destination.path = path_directory(named, arena, error))) {
        return false;
    }
    copier->destination.fd = open(copier->destination.path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return copier->destination.fd >= 0 || fail_errno(error, "write into", copier->destination.path);
}

static enum outcome copy(struct tree *tree, const char *path, const char *destination)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(copier_free) struct copier copier = {tree, {.fd = -1}};
    AUTO(walk_free) struct walk walk = {tree, true, true, visit_node, &copier};
    struct error error;
    struct node node;
    const char *name;
    if (!tree_resolve(tree, path, &node, &error) ||
        !choose_destination(&copier, path, destination, node.kind == NODE_DIRECTORY, &name, &arena,
                            &error))
        return give_up(&error);
    progress_start(&copier.progress, "copying", 0);
    buffer_add_text(&walk.path, name);
    if ((*name && !visit_node(&walk, &node)) ||
        (node.kind == NODE_DIRECTORY && !walk_directory(&walk, node.id)))
        return OUTCOME_TROUBLE;
    if (!copy_batch(&copier, &error))
        return error.code == ERROR_INTERRUPTED ? OUTCOME_TROUBLE : give_up(&error);
    walk_note(&walk, copier.met_trouble  ? OUTCOME_TROUBLE
                     : copier.met_damage ? OUTCOME_PROBLEMS
                                         : OUTCOME_FINE);
    return walk.outcome;
}

static atomic_int caught_signal;

static void catch_signal(int number)
{
    caught_signal = number;
}

static bool was_signalled(void *unused)
{
    return caught_signal;
}

/* A signal stops the copy at the next chunk, so that unfinished files are removed first. */
enum outcome run_cp(const struct invocation *invocation)
{
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    AUTO(tree_release) struct tree *tree = open_tree_of(invocation);
    if (!tree)
        return OUTCOME_TROUBLE;
    for (size_t i = 0; i < COUNT_OF(stopping); i++)
        if (signal(stopping[i], catch_signal) == SIG_IGN)
            signal(stopping[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    interrupt_hook.is_interrupted = was_signalled;
    enum outcome outcome = copy(tree, invocation->operands[1], invocation->operands[2]);
    if (caught_signal) {
        signal(caught_signal, SIG_DFL);
        raise(caught_signal);
    }
    return outcome;
}
