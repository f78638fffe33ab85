/* An opened model. It never changes, holds its files open, and may be used from any thread.
 * Whatever is costly is worked out on first use. */
#pragma once

#include "model/assets.h"
#include "model/fingerprint.h"
#include "model/location.h"
#include "model/meta_graph.h"
#include "model/tensor.h"

struct model_options {
    const char *tags; /* of the default meta graph, or NULL */
    enum verification verification;
    /* For a member of a collection: open even if nothing can be read or the tags are not there. */
    bool lenient;
    bool is_shared; /* other users will read it, with this process's rights */
};

struct model {
    struct arena arena;
    struct memo *memo;
    struct location location;
    enum model_format format; /* by content, where that differs from what the names promise */
    const char *source;       /* location.path, absolute */
    uint64_t stored_bytes;
    struct buffer files; /* a pointer to the source of each file that it reads */

    struct graph_file graphs;
    const struct meta_graph *default_graph; /* or NULL */
    bool graph_is_damaged;                  /* some of it, or all, could not be outlined */

    struct tensor_set checkpoint; /* empty if there is none, or if it cannot be read */
    bool is_frozen;               /* it neither has nor needs one, so its constants stand in */

    struct assets assets;
    struct fingerprint fingerprint;
    struct problems problems; /* those seen while opening; model_problems has them all */
};

/* Reads the checkpoint's index and the graph's outline. Fails if neither can be read. */
struct model *model_open(const struct location *location, const struct model_options *options,
                         struct error *error);

/* The same for whatever the path means. */
struct model *model_open_path(const char *path, const struct model_options *options,
                              struct error *error);

void model_close(struct model *model);

/* For AUTO. */
void model_release(struct model **model);

/* The checkpoint, or the constants of a frozen graph. */
const struct tensor_set *model_tensors(const struct model *model, struct error *error);

/* Every fault that shows without reading tensor data. Scans the graphs' nodes on first use. */
const struct problems *model_problems(const struct model *model, struct error *error);

/* Whether that file is one of the model's own. */
bool model_reads(const struct model *model, const struct stat *file);

/* The stable name that summary.json gives. */
const char *format_name(enum model_format format);
