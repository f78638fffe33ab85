/* Files that smfs does not read, but can name. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#define FOREIGN_HEAD_SIZE 512

/* From a file's first bytes: what it is and what to do, to follow "PATH is ". The message is NULL
 * if that is not known. */
struct fault name_foreign(struct span head);

/* Whether a file that name_foreign has named has lost its content: it is empty, blank or a pointer.
 */
static inline bool is_void(struct fault foreign)
{
    return foreign.code == ERROR_DAMAGED || foreign.code == ERROR_LFS_POINTER;
}

/* What to say of an archive where a part of a model was expected, or NULL for any other file. */
const char *name_archive(struct span head);

bool starts_as_core_ml(struct span head);

/* Whether the extension is that of an archive, or of a format that smfs does not read. */
bool has_foreign_extension(const char *name);

/* Bare weights start with any bytes, but their description lies beside them. If the path may be of
 * such weights, strips its extension and returns the endings to try, up to a NULL; else NULL. */
const char *const *description_endings(struct span *path);

/* Says that the file is that, or else that it is not `wanted`. Returns false. */
bool refuse_foreign(const char *path, struct fault foreign, const char *wanted,
                    struct error *error);
