/* Keeps a daemon that looks for models out of its own mount. It would be asking itself, and with
 * every thread waiting for that search, nobody would answer. */
#pragma once

#include "base/util.h"

/* The path is absolute, has no links, and stays valid. Call this before there are threads. */
void own_mount_set(const char *mountpoint);

/* Whether the path leads to the mount or through it. Follows links by hand, to stop short of it. */
bool own_mount_is_on(const char *path);

/* Whether an entry of that name and type could, which is quicker to tell. */
bool own_mount_may_be(const char *name, unsigned char type);
