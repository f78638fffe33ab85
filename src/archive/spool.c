#include "archive/spool.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Each takes a descriptor, and an npz may have any number of members. */
#define MOST_SPOOLS 16

static atomic_int open_spools;

void spool_free(struct spool *spool)
{
    if (spool->is_open) {
        close(spool->fd);
        open_spools--;
    }
}

/* Half of what is free, and nothing if the disk is really memory. */
static uint64_t room_for(int fd)
{
    struct statfs disk;
    struct rlimit largest;
    if (fstatfs(fd, &disk) != 0 || getrlimit(RLIMIT_FSIZE, &largest) != 0 ||
        disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC)
        return 0;
    return MIN(disk.f_bavail * (uint64_t)disk.f_bsize / 2, largest.rlim_cur);
}

static void spool_open(struct spool *spool)
{
    const char *directory = secure_getenv("TMPDIR");
    if (open_spools >= MOST_SPOOLS)
        return;
    spool->fd = open(directory ? directory : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    spool->is_open = spool->fd >= 0;
    open_spools += spool->is_open;
    spool->room = spool->is_open ? room_for(spool->fd) : 0;
}

/* Zeros become a hole, so a small archive cannot fill the disk with them. */
static bool write_at_end(const struct spool *spool, struct span bytes)
{
    if (!bytes.size || (!bytes.data[0] && memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0))
        return ftruncate(spool->fd, (off_t)(spool->size + bytes.size)) == 0;
    return pwrite(spool->fd, bytes.data, bytes.size, (off_t)spool->size) == (ssize_t)bytes.size;
}

bool spool_append(struct spool *spool, struct span bytes)
{
    if (!spool->is_open && !spool->is_full)
        spool_open(spool);
    spool->is_full = spool->is_full || !spool->is_open ||
                     !range_fits(spool->size, bytes.size, spool->room) ||
                     !write_at_end(spool, bytes);
    if (!spool->is_full)
        spool->size += bytes.size;
    return !spool->is_full;
}

bool spool_read(const struct spool *spool, uint64_t offset, void *out, size_t size)
{
    return range_fits(offset, size, spool->size) &&
           pread(spool->fd, out, size, (off_t)offset) == (ssize_t)size;
}
