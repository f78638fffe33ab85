/* The outline of a graph file: tags, signatures, and where everything else lies. Reading it steps
 * over the nodes. */
#pragma once

#include "base/memo.h"
#include "format/sniff.h"
#include "model/problems.h"
#include "model/signature.h"

struct graph_collection {
    struct span key;
    struct region region; /* a CollectionDef */
};

struct meta_graph {
    struct memo *memo;
    struct span name;        /* the tags joined by "+", or "untagged" */
    const struct span *tags; /* sorted */
    size_t tag_count;
    struct span tensorflow_version;
    bool is_binary; /* the regions are bytes of the file itself, not translated from text */

    struct region whole; /* absent for a bare GraphDef */
    struct region graph;
    struct region saver; /* empty unless it needs a checkpoint */
    struct region objects;

    const struct signature *signatures; /* by key */
    size_t signature_count;
    bool has_untyped_signatures;                /* they come from a session bundle */
    const struct graph_collection *collections; /* by key */
    size_t collection_count;
    const struct span *assets; /* the file names that it asks for, sorted */
    size_t asset_count;
};

struct graph_file {
    const struct source *source;
    struct content content;
    const struct meta_graph *meta_graphs;
    size_t count;
};

/* Opens a SavedModel, MetaGraphDef or GraphDef, binary or text. A meta graph or signature that
 * cannot be read is left out and goes to `problems`. Fails if nothing can be. */
bool graph_file_load(struct graph_file *file, const char *path, struct memo *memo,
                     struct problems *problems, struct arena *arena, struct error *error);

/* The one with exactly these tags, separated by "+" or ",", or NULL. */
const struct meta_graph *graph_file_find(const struct graph_file *file, const char *tags);

/* The one tagged exactly "serve", else the first with that tag, else the first. */
const struct meta_graph *graph_file_default(const struct graph_file *file);

/* Appends the names of all its meta graphs, with commas between. */
void graph_file_print_tag_sets(struct buffer *out, const struct graph_file *file);

/* The list of one kind in a collection, read with a reader on the graph's source; else empty. */
struct wire meta_graph_collection(const struct meta_graph *graph, const char *key, uint32_t kind,
                                  struct reader *reader);

const struct signature *meta_graph_signature(const struct meta_graph *graph, struct span key);
