/* smfs: mounts a model. */
#include "mount/daemon.h"
#include "mount/log.h"
#include "mount/operations.h"
#include "mount/workers.h"

#include "io/file.h"
#include "model/graph/nodes.h"
#include "store/own_mount.h"

#include <malloc.h>
#include <unistd.h>

#define MOST_PROBLEMS_SHOWN 5
#define MALLOC_ARENAS 3 /* each keeps what it once held, and by default every worker gets one */

/* Says what is known without scanning any graph that has not been scanned yet. */
static void report(const struct model *model)
{
    if (model->location.notice)
        log_message("%s", model->location.notice);
    size_t count = problems_count(&model->problems);
    for (size_t i = 0; i < MIN(count, MOST_PROBLEMS_SHOWN); i++)
        log_message("%s", problem_at(&model->problems, i)->message);
    for (size_t i = 0; i < model->tensors.count; i++) {
        const struct fault *fault = model->tensors.tensors[i].fault;
        if (fault && count++ < MOST_PROBLEMS_SHOWN)
            log_message("%s", fault->message);
    }
    struct error error;
    if (model->graph_is_scanned && !graph_nodes_whole(model->default_graph, &error))
        log_message("%s", error.message);
    if (count > MOST_PROBLEMS_SHOWN)
        log_message("and %zu more; see problems.txt", count - MOST_PROBLEMS_SHOWN);
}

static bool open_tree(struct filesystem *filesystem, struct arguments *arguments,
                      const struct mountpoint *mountpoint, struct error *error)
{
    for (size_t i = 0; i < arguments->model_count; i++)
        if (!mountpoint_keeps_clear_of(mountpoint, arguments->models[i], &arguments->arena, error))
            return false;
    const char *others[] = {arguments->tree.derivation.adapter, arguments->tree.derivation.minus};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i] &&
            !mountpoint_keeps_clear_of(mountpoint, others[i], &arguments->arena, error))
            return false;
    if (arguments->tree.all)
        own_mount_set(mountpoint->path);
    filesystem->tree =
        tree_open(arguments->models, arguments->model_count, &arguments->tree, error);
    if (!filesystem->tree)
        return false;
    const struct model *model;
    for (size_t i = 0; (model = tree_open_model(filesystem->tree, i)); i++) {
        report(model);
        filesystem->stored_bytes += model->stored_bytes;
    }
    AUTO(tree_directory_release) struct tree_directory *root = NULL;
    struct tree_entry first;
    if (arguments->tree.all && (root = tree_directory_open(filesystem->tree, ROOT_NODE, error)) &&
        tree_directory_next(root, &(uint64_t){0}, &first, error) && !first.node.id)
        log_message("%s holds no model yet; each will appear once it is saved",
                    arguments->models[0]);
    return true;
}

static bool fail_to_mount(const struct arguments *arguments, struct error *error)
{
    const char *cause = access("/dev/fuse", F_OK) != 0
                            ? "FUSE is not available here: there is no /dev/fuse (a container "
                              "needs --device /dev/fuse "
                              "--cap-add SYS_ADMIN)"
                            : "FUSE is not available to this user, or refused for the reason above";
    return fail(error, ERROR_IO,
                "cannot mount %s: %s; smtool info, ls, cat and cp show the same tree without it, "
                "as in: smtool ls %s",
                arguments->mountpoint, cause, arguments->models[0]);
}

static bool serve(const struct filesystem *filesystem, const struct mountpoint *mountpoint,
                  int to_parent, struct error *error)
{
    struct fuse_session *session = filesystem->session;
    if (fuse_set_signal_handlers(session) != 0)
        return fail_errno(error, "handle signals for", mountpoint->path);
    /* Without the device, libfuse would only advise modprobe, which is no help in a container. */
    bool has_device = mountpoint->is_descriptor || access("/dev/fuse", F_OK) == 0;
    bool served = (has_device && fuse_session_mount(session, mountpoint->path) == 0) ||
                  fail_to_mount(filesystem->arguments, error);
    if (served) {
        if (to_parent >= 0)
            daemon_detach(to_parent);
        const struct fuse_cmdline_opts *run = &filesystem->arguments->run;
        served = tree_watch(filesystem->tree, error) &&
                 workers_run(session, run->singlethread ? 1 : run->max_threads, error);
        fuse_session_unmount(session);
    }
    fuse_remove_signal_handlers(session);
    return served;
}

static bool mount_and_serve(struct filesystem *filesystem, struct arguments *arguments,
                            struct error *error)
{
    AUTO(mountpoint_remove_if_made) struct mountpoint mountpoint;
    if (!mountpoint_prepare(&mountpoint, arguments->mountpoint, arguments->nonempty,
                            &arguments->arena, error))
        return false;
    int to_parent = -1;
    if (!arguments->run.foreground && (to_parent = daemon_fork(&mountpoint, error)) < 0)
        return false;
    return open_tree(filesystem, arguments, &mountpoint, error) &&
           serve(filesystem, &mountpoint, to_parent, error);
}

int main(int count, char **words)
{
    open_standard_descriptors();
    raise_descriptor_limit();
    if (!getenv("MALLOC_ARENA_MAX"))
        mallopt(M_ARENA_MAX, MALLOC_ARENAS);
    AUTO(arguments_free) struct arguments arguments;
    enum exit_status status;
    if (!arguments_parse(&arguments, count, words, &status))
        return (int)status;

    struct filesystem filesystem = {&arguments};
    filesystem.session =
        fuse_session_new(&arguments.fuse, &operations, sizeof operations, &filesystem);
    if (!filesystem.session) {
        log_message("try smfs --help");
        return EXIT_USAGE;
    }
    struct error error;
    bool served = mount_and_serve(&filesystem, &arguments, &error);
    if (!served)
        log_message("%s", error.message);
    fuse_session_destroy(filesystem.session);
    tree_close(filesystem.tree);
    return served ? EXIT_MOUNTED : EXIT_NOT_MOUNTED;
}
