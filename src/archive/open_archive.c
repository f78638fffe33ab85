#include "archive/open_archive.h"

#include "archive/gzip.h"
#include "archive/inflated.h"
#include "archive/tar.h"
#include "archive/zip.h"
#include "base/limits.h"
#include "base/thread.h"
#include "io/file.h"

/* The second is held while an archive is read, so that it is read only once. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t opening_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, open_archive) archives;

bool starts_as_archive(struct span head)
{
    return starts_as_zip(head) || starts_as_padded_zip(head) || starts_as_gzip(head) ||
           starts_as_tar(head);
}

struct open_archive *open_archive_hold(struct open_archive *archive)
{
    HOLD(&list_lock);
    archive->holders++;
    return archive;
}

static bool was_last_holder(struct open_archive *archive)
{
    HOLD(&list_lock);
    if (--archive->holders)
        return false;
    LIST_REMOVE(archive, link);
    return true;
}

void open_archive_drop(void *object)
{
    struct open_archive *archive = object;
    if (!archive || !was_last_holder(archive))
        return;
    arena_free(&archive->arena);
    open_archive_drop(archive->outer);
    free(archive);
}

static bool is_same_state(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           memcmp(&a->st_mtim, &b->st_mtim, sizeof a->st_mtim) == 0 &&
           memcmp(&a->st_ctim, &b->st_ctim, sizeof a->st_ctim) == 0;
}

static struct open_archive *find_open(const struct open_archive *wanted)
{
    HOLD(&list_lock);
    struct open_archive *archive = LIST_FIRST(&archives);
    while (archive &&
           !(archive->member == wanted->member && is_same_state(&archive->file, &wanted->file)))
        archive = LIST_NEXT(archive, link);
    if (archive)
        archive->holders++;
    return archive;
}

static const struct source *open_source(struct open_archive *archive, const char *path,
                                        struct error *error)
{
    struct arena *arena = &archive->arena;
    if (archive->outer) {
        const char *kept = arena_copy(arena, span_of(path), error);
        return kept ? archive_open_as(archive->outer->tree.archive, archive->member, kept, arena,
                                      error)
                    : NULL;
    }
    const struct source *file = source_open(path, arena, error);
    if (!file || !file_remember(file, error))
        return NULL;
    if (file->device == archive->file.st_dev && file->inode == archive->file.st_ino)
        return file;
    error_set(error, ERROR_CHANGED, "%s was replaced while it was opened; try again", path);
    return NULL;
}

/* Archives within archives multiply their ratios, so all share the limit of the file on disk. */
static const struct archive *read_archive(struct open_archive *archive, const char *path,
                                          struct error *error)
{
    const struct source *source = open_source(archive, path, error);
    char bytes[TAR_BLOCK_SIZE];
    if (!source || !source_read_step(source, 0, bytes, MIN(source->size, sizeof bytes), error))
        return NULL;
    struct span head = {bytes, MIN(source->size, sizeof bytes)};
    if (starts_as_gzip(head))
        return gzip_read(source, inflation_limit((uint64_t)archive->file.st_size), &archive->arena,
                         error);
    if (starts_as_zip(head) || starts_as_padded_zip(head))
        return zip_read(source, &archive->arena, error);
    if (starts_as_tar(head))
        return tar_read(source, &archive->arena, error);
    error_set(error, ERROR_WRONG_KIND, "%s is a file, and no zip, tar or tar.gz; check the path",
              path);
    return NULL;
}

static struct open_archive *enlist(const struct open_archive *opened, struct error *error)
{
    struct open_archive *archive = malloc(sizeof *archive);
    if (!archive) {
        (void)fail_memory(error);
        return NULL;
    }
    HOLD(&list_lock);
    *archive = *opened;
    archive->holders = 1;
    if (archive->outer)
        archive->outer->holders++;
    LIST_INSERT_HEAD(&archives, archive, link);
    return archive;
}

static struct open_archive *find_or_open(struct open_archive wanted, const char *path,
                                         struct error *error)
{
    struct open_archive *archive = find_open(&wanted);
    if (archive)
        return archive;
    HOLD(&opening_lock);
    if ((archive = find_open(&wanted)))
        return archive;
    const struct archive *members = read_archive(&wanted, path, error);
    if (!members || !archive_tree_build(&wanted.tree, members, &wanted.arena, error) ||
        !(archive = enlist(&wanted, error)))
        arena_free(&wanted.arena);
    return archive;
}

struct open_archive *open_archive_on_disk(const char *path, const struct stat *file,
                                          struct error *error)
{
    return find_or_open((struct open_archive){.file = *file}, path, error);
}

struct open_archive *open_archive_within(struct open_archive *outer,
                                         const struct archive_member *member, const char *path,
                                         struct error *error)
{
    int depth = 2;
    for (const struct open_archive *level = outer->outer; level; level = level->outer)
        depth++;
    if (depth <= LIMIT_ARCHIVE_NESTING)
        return find_or_open(
            (struct open_archive){.file = outer->file, .outer = outer, .member = member}, path,
            error);
    error_set(error, ERROR_LIMIT,
              "%s lies within %d other archives, which is past the limit; unpack it first, or see "
              "LIMITS in smfs(1)",
              path, LIMIT_ARCHIVE_NESTING);
    return NULL;
}
