/* The archives that are open as folders. The whole process shares them, since opening a tar.gz
 * takes a pass over all of it. Any thread may call these. */
#pragma once

#include "archive/archive_tree.h"

#include <sys/queue.h>

struct open_archive {
    struct archive_tree tree;
    struct stat file;                    /* of the file on disk that it is, or lies in */
    struct open_archive *outer;          /* if it lies in another */
    const struct archive_member *member; /* of that */

    struct arena arena;
    size_t holders;
    LIST_ENTRY(open_archive) link;
};

/* Whether a file with these first bytes, at least 512 if it has them, is a zip, a tar or gzip. */
bool starts_as_archive(struct span head);

/* These give the archive held. They fail with ERROR_WRONG_KIND if the file is none. */
struct open_archive *open_archive_on_disk(const char *path, const struct stat *file,
                                          struct error *error);
struct open_archive *open_archive_within(struct open_archive *outer,
                                         const struct archive_member *member, const char *path,
                                         struct error *error);

struct open_archive *open_archive_hold(struct open_archive *archive);

/* Takes NULL. */
void open_archive_drop(void *object);
