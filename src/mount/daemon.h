/* Goes into the background in such a way that the exit status means "the mount answers". */
#pragma once

#include "mount/mountpoint.h"

/* So that no file of a model lands on descriptor 0, 1 or 2, to be replaced later. */
void open_standard_descriptors(void);

/* Returns only in the child, with a descriptor for daemon_detach; or -1 if there is no child. The
 * parent exits: 0 once the child has detached and the mount answers, else as the child does. */
int daemon_fork(const struct mountpoint *mountpoint, struct error *error);

/* Leaves the terminal and the working directory, and lets the parent go. */
void daemon_detach(int to_parent);
