/* An opened model. It never changes, holds its files open, and may be used from any thread.
 * Whatever is costly is worked out on first use. */
#pragma once

#include "model/assets.h"
#include "model/format.h"
#include "model/graph/meta_graph.h"

struct archive;
struct archive_member;

struct model_options {
    const char *tags;    /* of the default meta graph, or NULL */
    const char *variant; /* see store_want_variant */
    enum verification verification;
    /* For a member of a collection: open even if nothing can be read or the tags are not there. */
    bool lenient;
    bool is_shared;  /* other users will read it, with this process's rights */
    bool will_serve; /* it is checked for TF Serving, which makes some notes errors */
    bool is_watched; /* a collection follows its files, and so needs its `parts` */
    bool by_name;    /* a tensor's path in every view is the one that it has in by-name/ */
    bool is_inner;   /* it is opened for the sake of another model, whose folder it lies in */
    bool nests;      /* dots in those paths make directories in the tree */
};

/* A file that another names, in the state that it had just before it was opened, or found absent.
 */
struct part_stamp {
    const char *path;
    uint64_t stamp;
};

/* The file of settings that a library builds the model from before it loads the weights. */
struct model_config {
    const char *path;
    const struct source *source; /* NULL if it cannot be opened */
    json_t *settings;            /* an object; NULL if it cannot be read */
    const struct fault *fault;   /* why not */
    /* Two tensors that are stored apart, and that the settings make one; or NULL. */
    const struct tensor *tied[2];
    /* The table of tokens, if it may serve as a head too and no head is stored; or NULL. */
    const struct tensor *table_as_head;
};

/* A file in memory that takes over the text, and is as private as the config's own. */
const struct source *config_rewritten(const struct model_config *config, struct buffer *text,
                                      struct arena *arena, struct error *error);

struct model {
    struct arena arena;
    struct memo *memo;
    struct model_options options;
    struct location location;
    const char *source; /* location.path, absolute */
    uint64_t stored_bytes;
    mode_t withheld;      /* by any of its files, and so from what is made of it */
    struct buffer files;  /* a pointer to the source of each file that it reads */
    struct buffer parts;  /* of struct part_stamp, if it is watched */
    struct buffer recipe; /* of struct fact: how a computed model is made */
    bool is_unreadable;   /* its format could not open it, and the problems say why */

    /* The format fills in the rest. */
    const char *format_name; /* these start as the format's, which may have finer ones */
    const char *title;
    struct tensor_set tensors; /* starts with its memo, verification and the location's path */
    bool tensors_are_constants;
    bool tensors_include_operands; /* a graph's bounds and masks lie among the weights */
    bool has_large_metadata;       /* it is not empty, and is not read just to list it */
    struct meta_graphs graphs;
    const struct meta_graph *default_graph; /* or NULL; model_open chooses it */
    bool graph_is_damaged;                  /* some of it, or all, could not be outlined */
    bool graph_is_scanned;                  /* opening it has listed the nodes */
    struct assets assets;
    struct model_config *config;    /* or NULL */
    const struct fact *fingerprint; /* hashes that the writer took; smfs only shows them */
    size_t fingerprint_count;
    struct problems problems; /* those seen while opening; model_problems has them all */
    void *own;
};

/* Whether its tensors are the constants of its graph, and not variables. */
static inline bool model_holds_constants(const struct model *model)
{
    return model->tensors_are_constants || model->tensors_include_operands;
}

/* Reads the list of tensors and the outline of any graph. Fails if neither can be read. */
struct model *model_open(const struct location *location, const struct model_options *options,
                         struct error *error);
void model_close(struct model *model);

/* A model without tensors, for which no file has been opened yet. */
struct model *model_new(const struct location *location, const struct model_options *options,
                        struct error *error);

/* Closes `part` when the model is closed, or at once if this fails. */
bool model_keep(struct model *model, struct model *part, struct error *error);

/* Adds to the notice of its location. */
bool model_notice(struct model *model, struct error *error, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* As a format's `unpacked`. */
const struct tensor *model_unpacked(const struct model *model, const struct tensor *tensor);

/* For AUTO. */
void model_release(struct model **model);

/* For a format's `open`: a file that stays open with the model. A Git LFS pointer is refused. */
const struct source *model_open_file(struct model *model, const char *path, struct error *error);

/* The same for a shard or other part that the file at `index` names. It has to lie in that file's
 * folder or below; backslashes count as slashes. One that is not there is ERROR_MISSING_SHARD. */
const struct source *model_open_part(struct model *model, const char *index, struct span name,
                                     struct error *error);

/* As model_open_part, for one of thousands: it reads no byte, and so lets a Git LFS pointer pass.
 */
const struct source *model_hold_part(struct model *model, const char *index, struct span name,
                                     struct error *error);

/* The assets in the model's directory, which count among its files. */
bool model_open_assets(struct model *model, struct error *error);

/* Counts a source that was opened otherwise among the model's files. Takes NULL. */
void model_add_file(struct model *model, const struct source *source);

/* The same for one that is only shown with the model, and so adds nothing to its size. */
void model_add_side_file(struct model *model, const struct source *source);

/* Lists the error as the reason why tensors may be missing. False if it has to be passed on. */
bool model_lose_part(struct model *model, const char *path, const struct error *error);

/* Has a collection take the model for another once that path is changed, made or removed. */
bool model_watch(struct model *model, const char *path, struct error *error);

/* A member of a zip that is one of the model's files. smtool check verifies its checksum. */
const struct source *model_open_member(struct model *model, const struct archive *zip,
                                       const struct archive_member *member, struct error *error);

/* Makes assets of the zip's members whose names start with `from`, which they exchange for
 * "assets/". */
bool model_open_zipped_assets(struct model *model, const struct archive *zip, const char *from,
                              struct error *error);

static inline size_t model_file_count(const struct model *model)
{
    return BUFFER_COUNT(&model->files, const struct source *);
}

static inline const struct source *model_file(const struct model *model, size_t n)
{
    return BUFFER_ITEMS(&model->files, const struct source *)[n];
}

/* What model_open will make the default graph. */
const struct meta_graph *model_choose_graph(const struct model *model);

bool part_has_changed(const struct part_stamp *part, struct store *store);

/* For one of its files that no read of a tensor would verify, such as a graph or an index. */
bool model_verify_file(const struct model *model, const char *path, struct error *error);

/* Whether that file is one of the model's own. */
bool model_reads(const struct model *model, const struct stat *file);

const struct tensor_set *model_tensors(const struct model *model, struct error *error);
