/* The ceiling for reading through FUSE: serves one file as MOUNTPOINT/data and verifies nothing. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef FUSE_USE_VERSION
#define FUSE_USE_VERSION 312
#endif

#include <errno.h>
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DATA_INODE = FUSE_ROOT_ID + 1,
    TIMEOUT_SECONDS = 86400
};

struct source {
    int fd;
    off_t size;
    bool direct_io;
};

static struct stat attributes(fuse_req_t request, fuse_ino_t inode)
{
    const struct source *source = fuse_req_userdata(request);

    if (inode == FUSE_ROOT_ID)
        return (struct stat){.st_ino = inode, .st_mode = S_IFDIR | 0555, .st_nlink = 2};
    return (struct stat){
        .st_ino = inode, .st_mode = S_IFREG | 0444, .st_nlink = 1, .st_size = source->size};
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    const struct fuse_entry_param entry = {
        .ino = DATA_INODE,
        .attr = attributes(request, DATA_INODE),
        .attr_timeout = TIMEOUT_SECONDS,
        .entry_timeout = TIMEOUT_SECONDS,
    };

    if (parent == FUSE_ROOT_ID && strcmp(name, "data") == 0)
        fuse_reply_entry(request, &entry);
    else
        fuse_reply_err(request, ENOENT);
}

static void on_getattr(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    const struct stat status = attributes(request, inode);

    (void)file;
    fuse_reply_attr(request, &status, TIMEOUT_SECONDS);
}

static void on_open(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    const struct source *source = fuse_req_userdata(request);

    (void)inode;
    file->keep_cache = true;
    file->direct_io = source->direct_io;
    fuse_reply_open(request, file);
}

static void on_read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    const struct source *source = fuse_req_userdata(request);
    char *buffer = malloc(size);
    const ssize_t length = buffer ? pread(source->fd, buffer, size, offset) : -1;

    (void)inode;
    (void)file;
    if (length < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_buf(request, buffer, (size_t)length);
    free(buffer);
}

static int serve(char *program, struct source *source, const char *mountpoint)
{
    static const struct fuse_lowlevel_ops operations = {
        .lookup = on_lookup,
        .getattr = on_getattr,
        .open = on_open,
        .read = on_read,
    };
    struct fuse_args arguments = FUSE_ARGS_INIT(1, &program);
    struct fuse_session *session =
        fuse_session_new(&arguments, &operations, sizeof operations, source);
    int result = -1;

    fuse_opt_free_args(&arguments);
    if (!session)
        return EXIT_FAILURE;
    if (fuse_set_signal_handlers(session) == 0 && fuse_session_mount(session, mountpoint) == 0) {
        struct fuse_loop_config *config = fuse_loop_cfg_create();

        result = fuse_session_loop_mt(session, config);
        fuse_loop_cfg_destroy(config);
        fuse_session_unmount(session);
    }
    fuse_remove_signal_handlers(session);
    fuse_session_destroy(session);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct source source = {.direct_io = argc == 4 && strcmp(argv[1], "--direct-io") == 0};
    struct stat status;

    if (argc != 3 && !source.direct_io) {
        fputs("usage: minimal-fuse [--direct-io] FILE MOUNTPOINT\n", stderr);
        return EXIT_FAILURE;
    }
    source.fd = open(argv[argc - 2], O_RDONLY | O_CLOEXEC);
    if (source.fd < 0 || fstat(source.fd, &status) != 0) {
        perror(argv[argc - 2]);
        return EXIT_FAILURE;
    }
    source.size = status.st_size;
    return serve(argv[0], &source, argv[argc - 1]);
}
