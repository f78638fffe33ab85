/* Files that smfs does not read, but can name. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#define FOREIGN_HEAD_SIZE 512

/* From a file's first bytes: what it is and what to do, to follow "PATH is ". The message is NULL
 * if that is not known. */
struct fault name_foreign(struct span head);

/* The same, for a file where a part of some other model was expected. It also knows what smfs would
 * open by itself. */
struct fault name_misplaced(struct span head);

/* Says that the file is that, or else that it is not `wanted`. Returns false. */
bool refuse_foreign(const char *path, struct fault foreign, const char *wanted,
                    struct error *error);
