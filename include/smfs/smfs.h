/* libsmfs reads the models of smfs-formats(7), without their frameworks.
 *
 * An open model never changes, and any number of threads may use it and its files at once. A call
 * that can fail takes an error last, which may be NULL, and fills it in only if it fails. */
#ifndef SMFS_SMFS_H
#define SMFS_SMFS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SMFS_API __attribute__((visibility("default")))

/* Later releases may add more. */
enum smfs_status {
    SMFS_OK = 0,
    SMFS_NOT_FOUND = 1,   /* no such model, or path in its tree; or no telling which is meant */
    SMFS_UNSUPPORTED = 2, /* another format, or past one of the limits */
    SMFS_DAMAGED = 3,     /* a file is malformed, incomplete, or fails its checksum */
    SMFS_IO = 4,          /* a file cannot be read, or has changed since it was opened */
    SMFS_NO_RESOURCES = 5 /* memory or descriptors have run out */
};

struct smfs_error {
    enum smfs_status status;
    char message[2048]; /* one line that names the file, the cause and the next step */
};

struct smfs_model;

/* Serve data even if it fails its checksum. */
#define SMFS_NO_VERIFY 1U

/* Opens whatever smfs(1) takes as MODEL, reading only its index and the outline of its graph.
 * `tags` chooses the default meta graph, as in "serve+gpu", or is NULL. Returns NULL if it fails.
 */
SMFS_API struct smfs_model *smfs_open(const char *path, const char *tags, unsigned flags,
                                      struct smfs_error *error);

/* Also closes the model's files. Takes NULL. */
SMFS_API void smfs_close(struct smfs_model *model);

/* The structs below are made by the library and valid during the call to the visitor. Later
 * releases may add members at their end. A visitor returns 0 to go on, or else stops the walk. A
 * walk returns 0, or -1 if it fails. */

/* A row of variables.tsv. */
struct smfs_tensor {
    const char *path; /* for smfs_read_tensor */
    const char *name; /* the variable's own, or "" */
    const char *role; /* "weight", "optimizer", "copy" or "other" */
    const char *dtype;
    int rank; /* -1 if unknown */
    const int64_t *dims;
    uint64_t elements;
};

/* In order of path. */
SMFS_API int smfs_each_tensor(struct smfs_model *model,
                              int (*visit)(const struct smfs_tensor *tensor, void *context),
                              void *context, struct smfs_error *error);

/* Like pread(2) on the tensor's elements: row-major and little-endian. Returns how many bytes were
 * read, which is less than `size` only at the end, or -1. Any read of a damaged tensor of up to
 * 16 MiB fails. Of a larger one, reading all of it does, in whatever parts and order. A block type
 * such as "q4_k" gives its blocks, as value.raw does; npy/ has the numbers. */
SMFS_API int64_t smfs_read_tensor(struct smfs_model *model, const char *path, void *buffer,
                                  size_t size, uint64_t offset, struct smfs_error *error);

/* An input or output of a signature of the default meta graph. */
struct smfs_signature_tensor {
    const char *signature;
    int is_output;
    const char *key;
    const char *name; /* in the graph, such as "x:0"; "" if it is sparse or composite */
    const char *dtype;
    int rank;            /* -1 if unknown */
    const int64_t *dims; /* -1 where unknown */
};

/* In order of signature, and inputs first. */
SMFS_API int smfs_each_signature_tensor(struct smfs_model *model,
                                        int (*visit)(const struct smfs_signature_tensor *tensor,
                                                     void *context),
                                        void *context, struct smfs_error *error);

/* All else is in the tree that smfs-tree(7) describes. Paths start at its root, which is "". */

enum smfs_kind {
    SMFS_DIRECTORY = 0,
    SMFS_FILE = 1,
    SMFS_LINK = 2
};

struct smfs_entry {
    const char *name;
    enum smfs_kind kind;
};

SMFS_API int smfs_each_entry(struct smfs_model *model, const char *directory,
                             int (*visit)(const struct smfs_entry *entry, void *context),
                             void *context, struct smfs_error *error);

struct smfs_file;

/* Returns NULL if it fails. */
SMFS_API struct smfs_file *smfs_file_open(struct smfs_model *model, const char *path,
                                          struct smfs_error *error);

/* Takes NULL. */
SMFS_API void smfs_file_close(struct smfs_file *file);

SMFS_API uint64_t smfs_file_size(const struct smfs_file *file);

/* As smfs_read_tensor. */
SMFS_API int64_t smfs_file_read(struct smfs_file *file, void *buffer, size_t size, uint64_t offset,
                                struct smfs_error *error);

#ifdef __cplusplus
}
#endif

#endif
