/* libsmfs reads the models of smfs-formats(7), without their frameworks.
 *
 * An open model never changes, and any number of threads may use it and its files at once. A call
 * that can fail takes an error last, which may be NULL, and fills it in only if it fails.
 *
 * To open an HDF5 file, which includes a .keras file, the library runs its helper smfs-hdf5 as a
 * child process and reaps it. Your program therefore gets a SIGCHLD, and the library installs no
 * handler for it. You may ignore that signal, or reap every child yourself and pass over the one
 * that you did not start: sound files open all the same. But if the helper then dies, the library
 * cannot tell a damaged file from a killed helper, and smfs_open fails with SMFS_IO where it would
 * have served what the helper had listed. */
#ifndef SMFS_SMFS_H
#define SMFS_SMFS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SMFS_API __attribute__((visibility("default")))

/* The version of this header. Those before 0.2.0 define none of the three. */
#define SMFS_VERSION_MAJOR 0
#define SMFS_VERSION_MINOR 2
#define SMFS_VERSION_PATCH 0

/* The version of the library that is running, such as "0.2.0". It may be later than the header's.
 * Since 0.2.0. */
SMFS_API const char *smfs_version(void);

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

/* Also closes the model's files. Does nothing if `model` is NULL. */
SMFS_API void smfs_close(struct smfs_model *model);

/* A struct that is handed to a visitor is valid during that call. Later releases may add members at
 * its end. A visitor returns 0 to go on, or else stops the walk. A walk returns 0, or -1 if it
 * fails. */

/* A row of variables.tsv. */
struct smfs_tensor {
    const char *path; /* names it in the calls below */
    const char *name; /* the variable's own, or "" */
    const char *role; /* "weight", "optimizer", "copy" or "other" */
    const char *dtype;
    int rank; /* -1 if unknown */
    const int64_t *dims;
    uint64_t elements;
};

/* Visits every tensor, in order of path. */
SMFS_API int smfs_each_tensor(struct smfs_model *model,
                              int (*visit)(const struct smfs_tensor *tensor, void *context),
                              void *context, struct smfs_error *error);

/* Like pread(2) on the tensor's value.raw: its elements as they are stored, row-major and
 * little-endian. An element of under 8 bits lies in the lowest bits of a byte of its own, whose
 * other bits mean nothing, so an int4 of -7 may be 0x09. A block type such as "q4_k" gives its
 * blocks. Returns how many bytes were read, which is less than `size` only at the end, or -1.
 *
 * Any read of a damaged tensor of up to 16 MiB fails. Of a larger one, reading all of it fails, in
 * whatever parts and order. */
SMFS_API int64_t smfs_read_tensor(struct smfs_model *model, const char *path, void *buffer,
                                  size_t size, uint64_t offset, struct smfs_error *error);

/* How many bytes smfs_read_tensor has for the tensor, or -1. Reads no data, except the lengths of
 * strings and variants. Since 0.2.0. */
SMFS_API int64_t smfs_tensor_size(struct smfs_model *model, const char *path,
                                  struct smfs_error *error);

/* Reads `count` elements from element `first` on, as the numbers that they stand for, with any
 * quantization undone. Returns how many were read, which is less than `count` only at the end, or
 * -1. Fails with SMFS_UNSUPPORTED for a tensor that is SMFS_UNDECODED, or holds anything but real
 * numbers or bools. Damage fails it as it does smfs_read_tensor. Since 0.2.0. */
SMFS_API int64_t smfs_read_numbers(struct smfs_model *model, const char *path, double *numbers,
                                   size_t count, uint64_t first, struct smfs_error *error);

/* What the bytes of smfs_read_tensor mean. Treat a kind that a later release adds as
 * SMFS_UNDECODED. */
enum smfs_quantization_kind {
    SMFS_NOT_QUANTIZED = 0, /* each element stands for itself */
    SMFS_SCALED = 1,        /* an element stands for (element - zero_point) * scale + offset */
    SMFS_BLOCK_TYPE = 2,    /* ggml's blocks of the type that the dtype names, scales included */
    SMFS_UNDECODED = 3      /* codes that smfs cannot turn into numbers, such as GPTQ's */
};

/* Later releases may add members at its end. Members that do not apply to the kind are 0. */
struct smfs_quantization {
    enum smfs_quantization_kind kind;

    /* SMFS_SCALED, for integers and float8 alike. The tensor is cut into tiles, each with one scale
     * and one zero point, which smfs_read_scales gives in the row-major order of the tiles. `tile`
     * has a tile's length along each axis of the tensor; the last tile on an axis may be cut short.
     * For a tensor of [64,256], it is [64,256] with one scale for all, [1,256] with one for each
     * index of axis 0, and [1,32] with one for each block of 32 along axis 1. */
    const int64_t *tile;
    uint64_t tiles;
    double offset;  /* 0 except in TF.js */
    int is_rounded; /* the result is rounded to an integer, with halves going up */

    /* SMFS_BLOCK_TYPE: each run of so many elements is stored in so many bytes. */
    uint32_t block_elements;
    uint32_t block_bytes;
};

/* How the tensor is quantized, if at all. The result is valid until the model is closed. Returns
 * NULL if it fails. Since 0.2.0. */
SMFS_API const struct smfs_quantization *
smfs_tensor_quantization(struct smfs_model *model, const char *path, struct smfs_error *error);

/* Reads the scales and the zero points of `count` tiles from tile `first` on. Either array may be
 * NULL. Returns how many tiles were read, which is less than `count` only at the end, or -1. Fails
 * with SMFS_UNSUPPORTED for a tensor that is not SMFS_SCALED. Since 0.2.0. */
SMFS_API int64_t smfs_read_scales(struct smfs_model *model, const char *path, double *scales,
                                  double *zero_points, size_t count, uint64_t first,
                                  struct smfs_error *error);

/* An input or output of a signature of the default meta graph. A quantized one has the files scale
 * and zero_point in the tree, below signatures/. */
struct smfs_signature_tensor {
    const char *signature;
    int is_output;
    const char *key;
    const char *name; /* in the graph, such as "x:0"; "" if it is sparse or composite */
    const char *dtype;
    int rank;            /* -1 if unknown */
    const int64_t *dims; /* -1 where unknown */
};

/* Visits them in order of signature, and inputs first. */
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

/* Opens a file of the tree, such as "summary.json". Returns NULL if it fails. */
SMFS_API struct smfs_file *smfs_file_open(struct smfs_model *model, const char *path,
                                          struct smfs_error *error);

/* Does nothing if `file` is NULL. */
SMFS_API void smfs_file_close(struct smfs_file *file);

SMFS_API uint64_t smfs_file_size(const struct smfs_file *file);

/* Like pread(2). Returns how many bytes were read, which is less than `size` only at the end, or
 * -1. Damage fails it as it does smfs_read_tensor. */
SMFS_API int64_t smfs_file_read(struct smfs_file *file, void *buffer, size_t size, uint64_t offset,
                                struct smfs_error *error);

#ifdef __cplusplus
}
#endif

#endif
