/* Tells from a file's metadata whether its bytes may have changed. */
#pragma once

#include "base/util.h"

#include <sys/stat.h>

/* Differs whenever size, mtime or ctime do. */
uint64_t file_version(const struct stat *status);

/* A write moves ctime even if mtime is put back, but so do chmod, rename and unlink, which must do
 * no harm. So a new ctime is excused only if one of those shows. One thread at a time may use it.
 */
struct file_state {
    struct stat harmless; /* the latest that is known to stand for the bytes that were opened */
    uint64_t place;       /* a hash of the path that it had then */
    uint64_t unexplained; /* the first version that had no excuse, or 0 */
};

/* `fd` is -1 for a file that is not held open. */
struct file_state file_state_at_opening(int fd, const struct stat *status);
bool file_state_holds(struct file_state *state, int fd, const struct stat *now);
