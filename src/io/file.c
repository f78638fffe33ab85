#include "io/file.h"

#include "base/crc32c.h"
#include "base/thread.h"
#include "io/digests.h"
#include "io/file_state.h"
#include "io/read_ahead.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

/* O_NONBLOCK, so that a FIFO under a model's name cannot hang the open. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

#define LARGEST_REMEMBERED (1 * MIB)

struct file {
    struct source source;
    int fd;                /* held open, so that deleting or replacing the file does no harm */
    const char *real_path; /* set if descriptors are scarce: opened again for each read instead */
    uint64_t version;      /* when it was opened */
    bool is_remembered;
    atomic_bool has_cost_a_read;
    pthread_mutex_t lock;
    struct file_state state;
    struct digests digests;
};

static atomic_size_t held_descriptors;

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

static bool fail_changed(const struct file *file, struct error *error)
{
    return fail(error, ERROR_CHANGED, "%s has changed since it was opened; open or mount it again",
                file->source.path);
}

/* Returns a descriptor of the file. `*borrowed` is set if the caller has to close it. */
static int descriptor_of(const struct file *file, int *borrowed, struct error *error)
{
    if (!file->real_path)
        return file->fd;
    *borrowed = open(file->real_path, OPEN_FLAGS);
    if (*borrowed < 0 && errno == ENOENT)
        fail_changed(file, error);
    else if (*borrowed < 0)
        error_set_errno(error, "open", file->source.path);
    return *borrowed;
}

/* Reads a range, which may be empty, and then the file's status. A write moves its times before it
 * changes a byte, so looking afterwards misses none. */
static bool read_and_look(const struct file *file, uint64_t offset, char *out, size_t size,
                          struct stat *status, struct error *error)
{
    AUTO(close_descriptor) int borrowed = -1;
    int fd = descriptor_of(file, &borrowed, error);
    if (fd < 0)
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, out + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return fail_changed(file, error);
        if (got < 0 && errno != EINTR)
            return fail_errno(error, "read", file->source.path);
        done += (size_t)MAX(got, 0);
    }
    if (fstat(fd, status) != 0)
        return fail_errno(error, "examine", file->source.path);
    return !file->real_path ||
           (status->st_dev == file->source.device && status->st_ino == file->source.inode) ||
           fail_changed(file, error);
}

static bool read_if_unchanged(struct file *file, uint64_t offset, void *out, size_t size,
                              struct error *error)
{
    struct stat status;
    if (!read_and_look(file, offset, out, size, &status, error))
        return false;
    if (file_version(&status) == file->version)
        return true;
    HOLD(&file->lock);
    return file_state_holds(&file->state, file->fd, &status) || fail_changed(file, error);
}

static bool find_digest(struct file *file, uint64_t offset, uint32_t *crc)
{
    HOLD(&file->lock);
    return digests_find(&file->digests, offset / DIGEST_BLOCK, crc);
}

/* For a file that has changed: serves those blocks that were read before, and are the same now. */
static bool read_known_blocks(struct file *file, uint64_t offset, char *out, size_t size,
                              struct error *error)
{
    char block[DIGEST_BLOCK];
    for (uint64_t end = offset + size; offset < end;) {
        uint64_t start = offset - offset % DIGEST_BLOCK;
        size_t length = MIN(file->source.size - start, DIGEST_BLOCK);
        uint32_t crc;
        if (!find_digest(file, start, &crc) ||
            !read_and_look(file, start, block, length, &(struct stat){0}, error) ||
            crc32c(0, block, length) != crc) {
            file->has_cost_a_read = true;
            return fail_changed(file, error);
        }
        size_t step = MIN(end, start + length) - offset;
        out = mempcpy(out, block + (offset - start), step);
        offset += step;
    }
    return true;
}

/* Reads whole blocks, at least those that hold the range, and keeps them at hand. */
static bool fetch(struct file *file, uint64_t offset, void *out, size_t size, struct error *error)
{
    uint64_t start = offset - offset % DIGEST_BLOCK;
    size_t advice = read_ahead_advice(file, start);
    size_t wanted = MAX(offset + size - start, advice);
    size_t length = MIN(divide_up(wanted, DIGEST_BLOCK) * DIGEST_BLOCK, file->source.size - start);
    AUTO(buffer_free) struct buffer range = {0};
    char *bytes = buffer_room(&range, length);
    if (!buffer_ok(&range, error) || !read_if_unchanged(file, start, bytes, length, error))
        return false;
    range.size = length;
    if (out)
        memcpy(out, bytes + (offset - start), size);
    HOLD(&file->lock);
    for (size_t at = 0; at < length; at += DIGEST_BLOCK)
        digests_add(&file->digests, (start + at) / DIGEST_BLOCK,
                    crc32c(0, bytes + at, MIN(length - at, DIGEST_BLOCK)));
    read_ahead_keep(file, start, &range);
    return true;
}

static bool read_for_parser(const struct source *source, uint64_t offset, void *out, size_t size,
                            struct error *error)
{
    struct file *file = (struct file *)source;
    size_t done = 0;
    for (size_t got = 1; got && done < size; done += got)
        got = read_ahead_copy(file, offset + done, (char *)out + done, size - done);
    return done == size || fetch(file, offset + done, (char *)out + done, size - done, error) ||
           (error->code == ERROR_CHANGED && read_known_blocks(file, offset, out, size, error));
}

static bool read_file(const struct source *source, uint64_t offset, void *out, size_t size,
                      struct error *error)
{
    struct file *file = (struct file *)source;
    bool is_tiny = source->size <= DIGEST_BLOCK;
    if (is_tiny && file->is_remembered)
        return read_for_parser(source, offset, out, size, error);
    /* A look at the start of a tiny file takes in all of it, at no more cost. */
    return (is_tiny && !offset ? fetch : read_if_unchanged)(file, offset, out, size, error) ||
           (error->code == ERROR_CHANGED && read_known_blocks(file, offset, out, size, error));
}

static struct file *file_of(const struct source *source)
{
    return source->read == read_file ? (struct file *)source : NULL;
}

static const struct source *outermost(const struct source *source)
{
    while (source->outer)
        source = source->outer;
    return source;
}

bool file_remember(const struct source *source, struct error *error)
{
    struct file *file = file_of(source);
    if (!file || !source->size || source->size > LARGEST_REMEMBERED)
        return true;
    file->is_remembered = true;
    return fetch(file, 0, NULL, source->size, error);
}

uint64_t file_identity(const struct source *source)
{
    const struct file *file = file_of(outermost(source));
    return source->inode + (file ? file->version : source->size);
}

bool file_check_unchanged(const struct source *source, struct error *error)
{
    source = outermost(source);
    const struct file *file = file_of(source);
    struct stat status;
    if (!file || !read_and_look(file, 0, NULL, 0, &status, error))
        return !file;
    if ((uint64_t)status.st_size != source->size)
        return fail(error, ERROR_CHANGED,
                    "%s has changed since it was opened: it held %" PRIu64
                    " bytes, and holds %" PRIu64 " now; open or mount it again",
                    source->path, source->size, (uint64_t)status.st_size);
    return !file->has_cost_a_read || fail_changed(file, error);
}

static bool read_edition(const struct source *source, uint64_t offset, void *out, size_t size,
                         struct error *error)
{
    const struct edition *edition = (const struct edition *)source;
    struct stat status;
    return read_and_look(edition->file, offset, out, size, &status, error) &&
           (file_version(&status) == edition->version || fail_changed(edition->file, error));
}

const struct source *edition_as_opened(struct edition *edition, const struct source *source)
{
    struct file *file = file_of(source);
    *edition = (struct edition){{source->path, source->size, read_edition},
                                file,
                                file ? file->version : 0,
                                .is_original = true};
    return file ? &edition->source : source;
}

const struct source *edition_as_now(struct edition *edition, const struct source *source,
                                    struct error *error)
{
    struct stat status;
    source = edition_as_opened(edition, source);
    if (!edition->file)
        return source;
    if (!read_and_look(edition->file, 0, NULL, 0, &status, error))
        return NULL;
    edition->source.size = (uint64_t)status.st_size;
    edition->version = file_version(&status);
    edition->is_original = edition->version == edition->file->version;
    return source;
}

void edition_report_change(const struct edition *edition)
{
    edition->file->has_cost_a_read = true;
}

static void release_file(void *object)
{
    struct file *file = object;
    read_ahead_forget(file);
    digests_free(&file->digests);
    pthread_mutex_destroy(&file->lock);
    held_descriptors -= file->fd >= 0;
    close_descriptor(&file->fd);
}

static struct file *describe_file(int fd, const char *path, struct arena *arena,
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
    struct file *file = ARENA_NEW(arena, struct file, 1, error);
    if (!file || !(path = arena_copy(arena, span_of(path), error)))
        return NULL;
    *file = (struct file){
        .source = {path, (uint64_t)status.st_size, read_file, .read_for_parser = read_for_parser,
                   .device = status.st_dev, .inode = status.st_ino, .withheld = closed_to(&status)},
        .fd = -1,
        .version = file_version(&status),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    bool is_held = may_hold_another();
    file->state = file_state_at_opening(is_held ? fd : -1, &status);
    if (!arena_defer(arena, release_file, file, error))
        return NULL;
    held_descriptors += is_held;
    file->fd = is_held ? fd : -1;
    return file;
}

struct source *source_adopt(int fd, const char *path, struct arena *arena, struct error *error)
{
    struct file *file = describe_file(fd, path, arena, error);
    if (file && file->fd >= 0)
        return &file->source;
    close(fd);
    if (!file)
        return NULL;
    AUTO(free_pointer) char *directory = path[0] == '/' ? strdup("") : getcwd(NULL, 0);
    if (!directory) {
        error_set_errno(error, "resolve", path);
        return NULL;
    }
    file->real_path = arena_printf(arena, error, "%s/%s", directory, path);
    return file->real_path ? &file->source : NULL;
}

struct source *source_open(const char *path, struct arena *arena, struct error *error)
{
    int fd = open(path, OPEN_FLAGS);
    if (fd >= 0)
        return source_adopt(fd, path, arena, error);
    error_set_errno(error, "open", path);
    return NULL;
}
