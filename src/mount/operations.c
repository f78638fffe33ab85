#include "mount/operations.h"

#include "mount/request.h"
#include "mount/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <float.h>

#define FOREVER DBL_MAX
#define BRIEFLY 0.25 /* seconds */
#define BLOCK_SIZE 4096
#define PREFERRED_READ_SIZE (128 * KIB)
#define DOT_ENTRIES 2

static void *pointer_in(const struct fuse_file_info *info)
{
    return (void *)(uintptr_t)info->fh; // NOLINT(*-no-int-to-ptr)
}

static struct fuse_entry_param entry_for(const struct request *request, const struct node *node)
{
    static const mode_t modes[] = {[NODE_DIRECTORY] = S_IFDIR | 0755,
                                   [NODE_FILE] = S_IFREG | 0644,
                                   [NODE_LINK] = S_IFLNK | 0777};
    const struct arguments *arguments = request->filesystem->arguments;
    mode_t withheld = node->kind == NODE_LINK ? 0 : arguments->umask & 0777;
    return (struct fuse_entry_param){
        .ino = node->is_measured ? node->id : 0,
        /* A remembered link could outlast the model that it leads to. */
        .entry_timeout = !node->may_change         ? FOREVER
                         : node->kind == NODE_LINK ? 0
                                                   : BRIEFLY,
        /* A size of 0 that stands in for an unknown one must never pass for the end of a file. */
        .attr_timeout = node->is_unreadable || node->is_live ? 0 : FOREVER,
        .attr = {.st_ino = node->id,
                 .st_mode = modes[node->kind] & ~withheld,
                 .st_nlink = 1, /* for a directory, this tells find that it is not counted */
                 .st_uid = arguments->uid,
                 .st_gid = arguments->gid,
                 .st_size = (off_t)node->size,
                 .st_blksize = PREFERRED_READ_SIZE,
                 .st_blocks = (blkcnt_t)divide_up(node->size, 512),
                 .st_atim = node->mtime,
                 .st_mtim = node->mtime,
                 .st_ctim = node->mtime},
    };
}

static void on_init(void *context, struct fuse_conn_info *connection)
{
    const struct filesystem *filesystem = context;
    connection->max_read = filesystem->arguments->max_read;
    /* The kernel's default of 12 lets that many slow readers hold up all others. */
    connection->max_background = connection->congestion_threshold = MOST_WORKERS;
    want_feature(connection, FUSE_CAP_CACHE_SYMLINKS, true);
    want_feature(connection, FUSE_CAP_PARALLEL_DIROPS, true);
    want_feature(connection, FUSE_CAP_AUTO_INVAL_DATA, false);
    want_feature(connection, FUSE_CAP_SPLICE_READ, false);
    /* Attributes with every batch, or ls -l of a large directory looks up each name on its own. */
    want_feature(connection, FUSE_CAP_READDIRPLUS_AUTO, false);
}

static void on_lookup(fuse_req_t handle, fuse_ino_t parent, const char *name)
{
    AUTO(request_end) struct request request;
    if (!request_begin(&request, handle))
        return;
    struct node node;
    if (!tree_lookup(request.tree, parent, span_of(name), &node, &request.error)) {
        request_fail(&request);
    } else if (!node.id && node.may_change) {
        fuse_reply_err(handle, ENOENT); /* not cached, unlike an entry without a node */
    } else {
        struct fuse_entry_param entry = entry_for(&request, &node);
        fuse_reply_entry(handle, &entry);
    }
}

static void on_getattr(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *info)
{
    AUTO(request_end) struct request request;
    if (!request_begin(&request, handle))
        return;
    struct node node;
    if (!tree_stat(request.tree, id, &node, &request.error)) {
        request_fail(&request);
        return;
    }
    struct fuse_entry_param entry = entry_for(&request, &node);
    fuse_reply_attr(handle, &entry.attr, entry.attr_timeout);
}

static void on_readlink(fuse_req_t handle, fuse_ino_t id)
{
    AUTO(request_end) struct request request;
    if (!request_begin(&request, handle))
        return;
    AUTO(buffer_free) struct buffer target = {0};
    if (tree_read_link(request.tree, id, &target, &request.error))
        fuse_reply_readlink(handle, buffer_text(&target));
    else
        request_fail(&request);
}

static void on_opendir(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *info)
{
    AUTO(request_end) struct request request;
    if (!request_begin(&request, handle))
        return;
    struct tree_directory *directory = tree_directory_open(request.tree, id, &request.error);
    if (!directory) {
        request_fail(&request);
        return;
    }
    info->fh = (uintptr_t)directory;
    info->keep_cache = info->cache_readdir = tree_directory_is_fixed(directory);
    if (fuse_reply_open(handle, info) != 0)
        tree_directory_close(directory);
}

/* Offsets count "." and "..", and then follow the tree's positions. */
static bool next_entry(const struct tree_directory *directory, fuse_ino_t id, uint64_t *offset,
                       struct tree_entry *entry, struct error *error)
{
    if (*offset < DOT_ENTRIES) {
        stpcpy(entry->name, (*offset)++ ? ".." : ".");
        entry->node = (struct node){.id = id, .kind = NODE_DIRECTORY, .is_costly = true};
        return true;
    }
    uint64_t position = *offset - DOT_ENTRIES;
    bool listed = tree_directory_next(directory, &position, entry, error);
    *offset = position + DOT_ENTRIES;
    return listed;
}

static void list(fuse_req_t handle, fuse_ino_t id, size_t size, off_t start,
                 const struct tree_directory *directory, bool with_attributes)
{
    AUTO(request_end) struct request request;
    if (!request_begin(&request, handle))
        return;
    char *out = request_buffer(&request, size);
    size_t used = 0;
    struct tree_entry entry;
    for (uint64_t offset = (uint64_t)start;
         out && next_entry(directory, id, &offset, &entry, &request.error);) {
        /* A name that comes without attributes is looked up when they are wanted. So a plain ls
         * pays for no costly size, and a failure here is reported then. */
        if (entry.node.id && with_attributes && !entry.node.is_costly)
            tree_directory_measure(directory, &entry.node, &request.error);
        struct fuse_entry_param found = entry_for(&request, &entry.node);
        size_t needed = 0;
        if (entry.node.id && with_attributes)
            needed = fuse_add_direntry_plus(handle, out + used, size - used, entry.name, &found,
                                            (off_t)offset);
        else if (entry.node.id)
            needed = fuse_add_direntry(handle, out + used, size - used, entry.name, &found.attr,
                                       (off_t)offset);
        if (!needed || needed > size - used) {
            fuse_reply_buf(handle, out, used);
            return;
        }
        used += needed;
    }
    request_fail(&request);
}

static void on_readdir(fuse_req_t handle, fuse_ino_t id, size_t size, off_t offset,
                       struct fuse_file_info *info)
{
    list(handle, id, size, offset, pointer_in(info), false);
}

static void on_readdirplus(fuse_req_t handle, fuse_ino_t id, size_t size, off_t offset,
                           struct fuse_file_info *info)
{
    list(handle, id, size, offset, pointer_in(info), true);
}

static void on_releasedir(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *info)
{
    tree_directory_close(pointer_in(info));
    fuse_reply_err(handle, 0);
}

static void on_open(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *info)
{
    AUTO(request_end) struct request request;
    if (!request_begin(&request, handle))
        return;
    if ((info->flags & O_ACCMODE) != O_RDONLY) {
        fuse_reply_err(handle, EROFS);
        return;
    }
    struct tree_file *file = tree_file_open(request.tree, id, &request.error);
    if (!file) {
        request_fail(&request);
        return;
    }
    info->fh = (uintptr_t)file;
    info->keep_cache = !tree_file_is_live(file);
    info->direct_io = request.filesystem->arguments->direct_io != 0;
    info->noflush = true;
    if (fuse_reply_open(handle, info) != 0)
        tree_file_close(file);
}

/* The kernel takes a short reply for the end of the file, so it is every byte or an error. */
static void on_read(fuse_req_t handle, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *info)
{
    AUTO(request_end) struct request request;
    if (!request_begin(&request, handle))
        return;
    struct tree_file *file = pointer_in(info);
    size = MIN(size, tree_file_size(file) - MIN((uint64_t)offset, tree_file_size(file)));
    char *out = request_buffer(&request, size);
    if (out && tree_file_read(file, (uint64_t)offset, out, size, &request.error))
        fuse_reply_buf(handle, out, size);
    else
        request_fail(&request);
}

static void on_release(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *info)
{
    tree_file_close(pointer_in(info));
    fuse_reply_err(handle, 0);
}

/* df hides a filesystem without blocks. */
static void on_statfs(fuse_req_t handle, fuse_ino_t id)
{
    const struct filesystem *filesystem = fuse_req_userdata(handle);
    struct statvfs facts = {.f_bsize = BLOCK_SIZE,
                            .f_frsize = BLOCK_SIZE,
                            .f_blocks = MAX(divide_up(filesystem->stored_bytes, BLOCK_SIZE), 1),
                            .f_files = 1,
                            .f_namemax = NAME_MAX};
    fuse_reply_statfs(handle, &facts);
}

const struct fuse_lowlevel_ops operations = {
    .init = on_init,
    .lookup = on_lookup,
    .getattr = on_getattr,
    .readlink = on_readlink,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .readdirplus = on_readdirplus,
    .releasedir = on_releasedir,
    .open = on_open,
    .read = on_read,
    .release = on_release,
    .statfs = on_statfs,
};
