/* The command line of smfs. */
#pragma once

#include "mount/fuse_api.h"
#include "tree/options.h"

enum exit_status {
    EXIT_MOUNTED = 0,
    EXIT_NOT_MOUNTED = 1,
    EXIT_USAGE = 2
};

struct arguments {
    const char *const *models;
    size_t model_count;
    const char *mountpoint;
    struct tree_options tree;
    unsigned uid;
    unsigned gid;
    unsigned umask;
    unsigned max_read;
    int nonempty; /* flags are ints for fuse_opt */
    int direct_io;
    struct fuse_cmdline_opts run;
    struct fuse_args fuse; /* what is left for the session */

    struct buffer paths;
    struct arena arena;
};

/* Returns whether to go on and mount. If not, it has printed why, and set the status. */
bool arguments_parse(struct arguments *arguments, int count, char **words,
                     enum exit_status *status);
void arguments_free(struct arguments *arguments);
