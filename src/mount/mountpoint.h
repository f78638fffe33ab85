/* Checks the mountpoint, makes it if it is missing, and takes it away again. */
#pragma once

#include "base/arena.h"

struct mountpoint {
    const char *path; /* absolute */
    size_t made;      /* how many of its last components were made for the mount */
    bool
        is_descriptor; /* "/dev/fd/N": mount.fuse3 has mounted it already, and dropped its rights */
};

bool mountpoint_prepare(struct mountpoint *mountpoint, const char *given, bool may_have_files,
                        struct arena *arena, struct error *error);

/* Fails if mounting would hide that model from the daemon itself. */
bool mountpoint_keeps_clear_of(const struct mountpoint *mountpoint, const char *model,
                               struct arena *arena, struct error *error);

void mountpoint_remove_if_made(const struct mountpoint *mountpoint);
