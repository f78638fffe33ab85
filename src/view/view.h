/* A view renders part of a model as a file: a size, and read(offset, size). */
#pragma once

#include "base/window.h"
#include "model/model.h"
#include "tensor/tensor.h"

/* What a file is about. Which members are set depends on its place in the tree. */
struct subject {
    const struct model *model;
    const struct meta_graph *graph;
    const struct tensor *tensor;
    const struct signature *signature;
    const struct signature_tensor *signature_tensor;
    const struct graph_node *node;
    const struct graph_function *function;
    const struct graph_collection *collection;
    const struct asset *asset;
    const struct layer *layer;
    unsigned variant; /* the view's own */
};

/* A view has either `render`, if it is small, or `size` and `read`. A small one that takes work has
 * `size` as well, and what it renders is padded to that with spaces before its last byte. */
struct view {
    bool (*exists)(const struct subject *subject); /* always, if NULL */
    bool (*render)(const struct subject *subject, struct buffer *out, struct error *error);
    bool (*size)(const struct subject *subject, uint64_t *size, struct error *error);
    /* The window lies within the size and is not empty. */
    bool (*read)(const struct subject *subject, struct window window, struct error *error);
    /* Always, if NULL. What a sound model cannot give is not listed, so that cp -r succeeds, but
     * whoever names it is told why. */
    bool (*is_listed)(const struct subject *subject);
    unsigned variant;  /* tells apart views that share their functions */
    bool is_live;      /* it tells of the files as they are now, so it must not be cached */
    bool is_costly;    /* its size takes a pass over all tensors or nodes */
    bool quotes_graph; /* it has numbers from the graph's file, which is verified first */
};

/* A file of a model. Any number of threads may read it. */
struct view_file {
    const struct view *view;
    struct subject subject;
    uint64_t size;
    pthread_mutex_t lock;
    bool is_rendered;
    struct buffer rendered;
};

/* Reads no tensor data, except the lengths of strings. Close it whether or not this succeeds. */
bool view_open(struct view_file *file, const struct view *view, const struct subject *subject,
               struct error *error);
void view_close(struct view_file *file);

/* The range must lie within the size. */
bool view_read(struct view_file *file, uint64_t offset, void *out, size_t size,
               struct error *error);
