/* The tree that both programs show: one model, several, or all below a folder. Any thread may use
 * it. */
#pragma once

#include "tree/layout.h"
#include "tree/options.h"

#include <limits.h>

struct tree;

/* Never reused for other content, so it serves as an inode number. */
typedef uint64_t node_id;
#define ROOT_NODE 1

struct node {
    node_id id; /* 0 if there is no such node */
    enum node_kind kind;
    struct timespec mtime;
    uint64_t size;
    bool is_measured;   /* the size is set */
    bool is_costly;     /* measuring it may take a pass over a whole index or graph */
    bool is_unreadable; /* damage hides its size, which is given as 0; opening it says why */
    bool is_live;       /* its size and content may change */
    bool may_change;    /* its name may soon stand for another node, or for none */
};

struct tree *tree_open(const char *const *paths, size_t count, const struct tree_options *options,
                       struct error *error);

/* Closes any files and directories that are still open, too. */
void tree_close(struct tree *tree);

/* For a tree that stays open for long. See collection_watch. */
bool tree_watch(struct tree *tree, struct error *error);

/* The n-th model of a tree that does not follow its source; past the last, NULL. */
const struct model *tree_open_model(const struct tree *tree, size_t n);

/* These give a measured node. */
bool tree_stat(struct tree *tree, node_id id, struct node *node, struct error *error);
bool tree_lookup(struct tree *tree, node_id parent, struct span name, struct node *node,
                 struct error *error);

bool tree_read_link(struct tree *tree, node_id id, struct buffer *target, struct error *error);

/* An open directory or file keeps its model as it is, whatever happens to the source. */

struct tree_directory;

struct tree_entry {
    char name[NAME_MAX + 1];
    struct node node; /* a file or link is not measured yet */
};

struct tree_directory *tree_directory_open(struct tree *tree, node_id id, struct error *error);
void tree_directory_close(struct tree_directory *directory);

/* Whether it will list the same every time. */
bool tree_directory_is_fixed(const struct tree_directory *directory);

/* Fails if it is a directory of tensors, and damage may have kept some out of it. */
bool tree_directory_require_complete(const struct tree_directory *directory, struct error *error);

/* The position starts at 0, and any value that it has had can be returned to. At the end, the
 * node's id is 0. */
bool tree_directory_next(const struct tree_directory *directory, uint64_t *position,
                         struct tree_entry *entry, struct error *error);
bool tree_directory_measure(const struct tree_directory *directory, struct node *entry,
                            struct error *error);

struct tree_file;

struct tree_file *tree_file_open(struct tree *tree, node_id id, struct error *error);
void tree_file_close(struct tree_file *file);
uint64_t tree_file_size(const struct tree_file *file);
const struct model *tree_file_model(const struct tree_file *file);

/* Whether opening it again may give other content. */
bool tree_file_is_live(const struct tree_file *file);

/* Reads all that is asked for, which must lie within the size. */
bool tree_file_read(struct tree_file *file, uint64_t offset, void *out, size_t size,
                    struct error *error);

/* For AUTO. */
void tree_release(struct tree **tree);
void tree_directory_release(struct tree_directory **directory);
void tree_file_release(struct tree_file **file);
