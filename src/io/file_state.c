#include "io/file_state.h"

#include "base/span.h"
#include "io/source.h"

#include <limits.h>
#include <unistd.h>

uint64_t file_version(const struct stat *status)
{
    int64_t facts[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                       status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    return span_hash((struct span){(const char *)facts, sizeof facts}, 0);
}

/* The kernel knows this without asking the filesystem. */
static uint64_t place_of(int fd)
{
    char path[PATH_MAX];
    ssize_t size = descriptor_path(fd, path, sizeof path);
    return size > 0 ? span_hash((struct span){path, (size_t)size}, 0) : 0;
}

struct file_state file_state_at_opening(int fd, const struct stat *status)
{
    return (struct file_state){*status, place_of(fd)};
}

bool file_state_holds(struct file_state *state, int fd, const struct stat *now)
{
    const struct stat *before = &state->harmless;
    uint64_t version = file_version(now);
    if (version == file_version(before))
        return true;
    /* The same version gets another chance, since a rename moves ctime before the path. */
    if (state->unexplained && state->unexplained != version)
        return false;
    state->unexplained = version;
    if (now->st_size != before->st_size || now->st_mtim.tv_sec != before->st_mtim.tv_sec ||
        now->st_mtim.tv_nsec != before->st_mtim.tv_nsec)
        return false;

    uint64_t place = place_of(fd);
    bool is_excused = place != state->place || now->st_nlink != before->st_nlink ||
                      now->st_mode != before->st_mode || now->st_uid != before->st_uid ||
                      now->st_gid != before->st_gid;
    if (is_excused)
        *state = (struct file_state){*now, place};
    return is_excused;
}
