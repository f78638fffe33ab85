/* The outline of a graph file: tags, signatures, and where everything else lies. Reading it steps
 * over the nodes. */
#pragma once

#include "formats/protobuf/text_parser.h"
#include "formats/protobuf/wire.h"
#include "formats/tensorflow/sniff.h"
#include "model/model.h"

/* A tensor that is fed the path of an asset. */
struct asset_feed {
    struct span tensor;
    struct span file;
};

/* A meta graph's `own`. Its regions lie in the file, or in its translation from text. */
struct tf_graph {
    struct region whole; /* absent for a bare GraphDef */
    struct region graph;
    struct region saver; /* empty unless it needs a checkpoint */
    struct region objects;
    bool has_untyped_signatures; /* they come from a session bundle */
    const struct span *assets;   /* the file names that it asks for, sorted */
    size_t asset_count;
    const struct asset_feed *asset_feeds;
    size_t asset_feed_count;
    struct text_flaws flaws; /* of the whole file */

    /* These two are for a graph that another format has been translated into. */
    const struct tensor_set *weights; /* the values of its constants, by node; or NULL */
    struct span prelude;              /* a node that always runs; or empty */
};

static inline const struct tf_graph *tf_graph_of(const struct meta_graph *graph)
{
    return graph->own;
}

/* Fills in the model's graphs from a SavedModel, MetaGraphDef or GraphDef, binary or text. A meta
 * graph or signature that cannot be read is left out and goes to the model's problems. Fails if
 * nothing can be. */
bool graph_file_load(struct model *model, const struct source *source,
                     const struct content *content, const struct graph_reader *graph_reader,
                     struct error *error);

/* The list of one kind in a collection, read with a reader on the graph's source; else empty. */
struct wire meta_graph_collection(const struct meta_graph *graph, const char *key, uint32_t kind,
                                  struct reader *reader);
