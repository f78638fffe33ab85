#include "base/source.h"

#include "base/crc32c.h"
#include "base/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

/* O_NONBLOCK, so that a FIFO under a model's name cannot hang the open. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

static atomic_size_t held_descriptors;

void close_descriptor(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Sources leave a quarter of the descriptors, and at least a few, to the rest of the process. */
static bool may_hold_another(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return held_descriptors + MAX(limit.rlim_cur / 4, 24) < limit.rlim_cur;
}

static bool fail_changed(const struct source *source, struct error *error)
{
    return fail(error, ERROR_CHANGED, "%s has changed since it was opened; open or mount it again",
                source->path);
}

/* Returns a descriptor of the file. `*borrowed` is set if the caller has to close it. */
static int descriptor_of(const struct source *source, int *borrowed, struct error *error)
{
    if (!source->real_path)
        return source->fd;
    *borrowed = open(source->real_path, OPEN_FLAGS);
    if (*borrowed < 0 && errno == ENOENT)
        fail_changed(source, error);
    else if (*borrowed < 0)
        error_set_errno(error, "open", source->path);
    return *borrowed;
}

static bool look_again(const struct source *source, int fd, struct source *now, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail_errno(error, "examine", source->path);
    if (source->real_path && (status.st_dev != source->device || status.st_ino != source->inode))
        return fail_changed(source, error);
    *now = *source;
    now->size = (uint64_t)status.st_size;
    now->mtime = status.st_mtim;
    return true;
}

static bool read_file(const struct source *source, uint64_t offset, void *out, size_t size,
                      struct error *error)
{
    AUTO(close_descriptor) int borrowed = -1;
    int fd = descriptor_of(source, &borrowed, error);
    if (fd < 0)
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return fail_changed(source, error);
        if (got < 0 && errno != EINTR)
            return fail_errno(error, "read", source->path);
        done += (size_t)MAX(got, 0);
    }
    /* A write moves mtime before it changes a byte, so looking afterwards misses none. */
    struct source now;
    return look_again(source, fd, &now, error) &&
           (source_version(&now) == source_version(source) || fail_changed(source, error));
}

static void release_file(void *object)
{
    close(((struct source *)object)->fd);
    held_descriptors--;
}

static struct source *describe_file(int fd, const char *path, struct arena *arena,
                                    struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0) {
        error_set_errno(error, "examine", path);
        return NULL;
    }
    if (!S_ISREG(status.st_mode)) {
        error_set(error, ERROR_WRONG_KIND, "%s is not a regular file; put the real file there",
                  path);
        return NULL;
    }
    struct source *source = ARENA_NEW(arena, struct source, 1, error);
    if (!source)
        return NULL;
    *source = (struct source){
        .path = arena_copy(arena, span_of(path), error),
        .size = (uint64_t)status.st_size,
        .read = read_file,
        .mtime = status.st_mtim,
        .device = status.st_dev,
        .inode = status.st_ino,
        .fd = -1,
    };
    return source->path ? source : NULL;
}

struct source *source_adopt(int fd, const char *path, struct arena *arena, struct error *error)
{
    struct source *source = describe_file(fd, path, arena, error);
    if (source && may_hold_another()) {
        source->fd = fd;
        held_descriptors++;
        return arena_defer(arena, release_file, source, error) ? source : NULL;
    }
    close(fd);
    if (!source)
        return NULL;
    AUTO(free_pointer) char *directory = path[0] == '/' ? strdup("") : getcwd(NULL, 0);
    if (!directory) {
        error_set_errno(error, "resolve", path);
        return NULL;
    }
    source->real_path = arena_printf(arena, error, "%s/%s", directory, path);
    return source->real_path ? source : NULL;
}

struct source *source_open(const char *path, struct arena *arena, struct error *error)
{
    int fd = open(path, OPEN_FLAGS);
    if (fd >= 0)
        return source_adopt(fd, path, arena, error);
    error_set_errno(error, "open", path);
    char target[512] = "";
    if (error->code == ERROR_NOT_FOUND && readlink(path, target, sizeof target - 1) > 0)
        error_set(
            error, ERROR_DAMAGED,
            "%s is a link to %s, which is missing; fetch that file, or copy the model with cp -L",
            path, target);
    return NULL;
}

static bool read_memory(const struct source *source, uint64_t offset, void *out, size_t size,
                        struct error *error)
{
    memcpy(out, source->bytes + offset, size);
    return true;
}

struct source source_in_memory(struct span bytes, const char *path)
{
    return (struct source){.path = path,
                           .size = bytes.size,
                           .read = read_memory,
                           .bytes = bytes.size ? bytes.data : "",
                           .fd = -1};
}

bool source_read(const struct source *source, uint64_t offset, void *out, size_t size,
                 struct error *error)
{
    if (!range_fits(offset, size, source->size))
        return fail(error, ERROR_DAMAGED,
                    "%s ends after %" PRIu64 " bytes, in the middle of its data; " COPY_AGAIN,
                    source->path, source->size);
    return size == 0 || source->read(source, offset, out, size, error);
}

bool source_crc32c(const struct source *source, uint64_t offset, uint64_t size, uint32_t *crc,
                   struct error *error)
{
    size_t step = MIN(size, 120 * KIB);
    AUTO(free_pointer) char *chunk = malloc(step + 1);
    if (!chunk)
        return fail_memory(error);
    for (uint64_t done = 0; done < size; done += step) {
        step = MIN(step, size - done);
        if (!keep_going(error) || !source_read(source, offset + done, chunk, step, error))
            return false;
        *crc = crc32c(*crc, chunk, step);
    }
    return true;
}

bool source_as_now(const struct source *source, struct source *now, struct error *error)
{
    AUTO(close_descriptor) int borrowed = -1;
    int fd = descriptor_of(source, &borrowed, error);
    return fd >= 0 && look_again(source, fd, now, error);
}

uint64_t source_version(const struct source *source)
{
    uint64_t facts[] = {source->size, (uint64_t)source->mtime.tv_sec,
                        (uint64_t)source->mtime.tv_nsec};
    return span_hash((struct span){(const char *)facts, sizeof facts}, 0);
}
