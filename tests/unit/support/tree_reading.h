/* Walks and reads a model's tree in process, as the kernel would through a mount. */
#pragma once

#include "tree/tree.h"

/* NULL if the model is refused. */
struct tree *tree_of(const char *model, struct error *error);

/* Visits every file. Returns false, at the end, if some directory or link could not be read. */
typedef void file_visitor(void *context, struct tree *tree, const char *path, node_id id);
bool tree_walk(struct tree *tree, file_visitor *visit, void *context, struct error *error);

/* Replaces `content` with the file's, or with its first `most` bytes. */
bool tree_read_start(struct tree *tree, node_id id, size_t most, struct buffer *content,
                     struct error *error);

/* Fails the test unless the whole file can be read. */
struct buffer tree_content(struct tree *tree, const char *path);
