/* What a format has to provide. formats/all.c lists them. */
#pragma once

#include "model/conventions.h"
#include "model/conversion.h"
#include "model/location.h"
#include "model/problems.h"
#include "tensor/tensor.h"

#include <jansson.h>

struct folder_rules;
struct model;
struct model_edit;
struct serving_checks;
struct writer;

#define PROBE_HEAD_SIZE (4 * KIB)

/* Ends what a format's `recognize` says. */
#define OPEN_IT "; open that file by itself"

/* A file that some format may want. */
struct probe {
    struct store *store;
    const struct source *source; /* its path is the file's in the store */
    struct span head;            /* its first bytes, up to PROBE_HEAD_SIZE */
    struct arena *arena;         /* outlives the bid */
    const struct archive *zip;   /* if it starts as one, and can be listed */
    char head_bytes[PROBE_HEAD_SIZE];
};

/* Reads the head and the zip from the source. The zip lives in `storage`. */
bool probe_start(struct probe *probe, struct arena *storage, struct error *error);

/* The highest wins. A file that is cut or damaged past its start should still get a bid, so that
 * opening it says what is wrong. */
enum certainty {
    CERTAINTY_NONE,
    CERTAINTY_LIKELY,    /* the format has no magic number, but the start fits */
    CERTAINTY_CONTAINER, /* it is this format, unless one that is built on it says otherwise */
    CERTAINTY_SURE,
};

/* Starts zeroed. */
struct bid {
    enum certainty certainty;
    /* If the file is only a part, such as a shard: the index, or the directory, that stands for the
     * whole. All parts give the same, so a folder is seen to hold one model. */
    const char *whole;
    bool whole_is_directory;
    /* A lone array, or what a trainer notes: opened if named or alone, but no member of a run. */
    bool is_accessory;
};

enum role {
    ROLE_WEIGHT,
    ROLE_OPTIMIZER,
    ROLE_COPY,
    ROLE_OTHER,
    ROLE_COUNT
};

#define MOST_IN_MODULE 64 /* tensors of a quantized layer, with its scales */

struct tensor_label {
    struct span name; /* empty if it has none */
    enum role role;
    bool holds_names;  /* it only records how the others are named and arranged */
    bool holds_scales; /* a state dict has it only because some weight is quantized */
};

struct fact {
    const char *label;
    struct span value;
};

/* A line at the top of summary.txt. */
typedef void fact_visitor(void *context, const char *label, struct span value);

/* How a format's files are usually named, as lists of patterns for fnmatch. Any may be NULL. A name
 * never decides what a sound file is, but it tells what a destroyed one was. */
struct file_names {
    const char *const *models;    /* given to its models and nothing else */
    const char *const *shared;    /* given to its models, and to other files too */
    const char *const *others;    /* of its parts, and rare ones: they only suggest the format */
    const char *const *shards;    /* of files that an index in JSON beside them may list */
    const char *const *preferred; /* what loaders take first where a model has several editions */
};

/* Which of the models around a layer are scopes in the names of its weights. */
enum nesting {
    NESTING_UNKNOWN,
    NESTING_ALL,    /* "base/conv/kernel" */
    NESTING_CALLED, /* those that were being called when it was built, so perhaps "conv/kernel" */
};

/* How a framework finds the saved tensor for each variable of a model that it has built. */
enum load_rule {
    LOADING_BY_NAME,
    LOADING_BY_ATTRIBUTE, /* by its key, which is the way from an object to the variable */
    LOADING_BY_POSITION,  /* by its key, which counts the layers of each class */
};

/* Only `name`, `title`, `probe` and `open` are needed, and `folders` can stand in for `probe`.
 * Whatever is costly belongs in the later ones, not in `open`. */
struct format {
    const char *name;         /* stable, as summary.json gives it */
    const char *title;        /* for people */
    enum framework framework; /* whose own files these are, if -o layout can give its weights */

    /* Fails only if the file cannot be read. */
    bool (*probe)(const struct probe *probe, struct bid *bid, struct error *error);

    /* Fills in the model's tensors, graphs, assets and `own`, from files that model_open_file
     * gives. Damage that leaves something to show goes to the model's problems. If it fails with a
     * permanent error, that becomes a problem too, and the model is refused, or else shown empty:
     * none of the functions below is then called. */
    bool (*open)(struct model *model, struct error *error);

    struct file_names names;

    /* For models that the names in a folder hold together; see formats/folder_rules.h. */
    const struct folder_rules *folders;

    /* If a file that starts with those bytes is of this format: what it is and what to do, to
     * follow "PATH is " where another format's file was expected. Otherwise NULL. */
    const char *(*recognize)(struct span head);

    /* Whether a file of that name is part of a model, even if the one that is opened does not read
     * it. */
    bool (*owns_name)(struct span name);

    /* Whether a file of that name only goes with a model, as an optimizer's state does. It opens
     * when it is named, but never stands for its folder. */
    bool (*is_companion)(struct span name);

    /* For a model of several files. Without it, the version is that of the location's path. */
    bool (*version)(const struct location *location, struct model_version *version,
                    struct error *error);

    /* Points the location's `own` at a copy in the arena. */
    bool (*copy_location)(struct location *location, struct arena *arena, struct error *error);

    /* If they are found on first use, and not while opening. */
    const struct tensor_set *(*tensors)(const struct model *model, struct error *error);

    /* Fails if weights lie where the list of tensors does not look. Only what stands for the whole
     * model asks. */
    bool (*require_listed)(const struct model *model, struct error *error);

    /* Changes the labels, which start as weights named by their keys. If it fails with a permanent
     * error, whatever depends on names fails, and the error is among the model's problems;
     * tables still show the labels, so it has to empty any name that it is not sure of. */
    bool (*label)(const struct model *model, const struct tensor_set *set,
                  struct tensor_label *labels, struct arena *arena, struct error *error);

    /* The matrix that an undecoded tensor stands for, with a row for each output; or NULL. */
    const struct tensor *(*unpacked)(const struct model *model, const struct tensor *tensor);

    /* model_layers keeps the result. */
    const struct layers *(*layers)(const struct model *model, struct arena *arena,
                                   struct error *error);

    bool (*describe)(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error);

    /* The content of metadata.json, as a new reference. */
    json_t *(*metadata)(const struct model *model, struct error *error);

    /* Adds what only smtool check looks for. The problems hold those of the data already. */
    bool (*check)(const struct model *model, struct problems *problems, struct error *error);

    /* If TF Serving loads its models; see serving/checks.h. */
    const struct serving_checks *serving;

    struct conversion_facts (*conversion)(const struct model *model);

    enum nesting (*nesting)(const struct model *model);

    enum load_rule (*loading)(const struct model *model);

    /* Its writer for a copy of that name, or NULL if the name does not ask for this format. */
    const struct writer *(*writer_for)(const char *destination, const struct model *original);

    /* For model_edit's `structure`. */
    const struct tensor *(*structure)(const struct model_edit *edit);
};

bool location_copy(struct location *copy, const struct location *location, struct arena *arena,
                   struct error *error);

bool location_version(const struct location *location, struct model_version *version,
                      struct error *error);
