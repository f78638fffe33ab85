/* PyTorch's storages: flat arrays that lie outside the pickle, and that tensors are views on. */
#pragma once

#include "formats/pytorch/pickle.h"
#include "tensor/dtype.h"

struct torch_storage {
    struct span key;
    uint32_t dtype; /* DTYPE_OBJECT if smfs lacks it */
    uint64_t count; /* of elements */
    /* The layout of the file gives it one of these. */
    struct region region;
    const struct fault *fault;
};

/* A pickled value, and the storages that it refers to. */
struct saved_value {
    struct py_value *root;
    const struct source *source;    /* of the pickle */
    struct torch_storage *storages; /* by key */
    size_t storage_count;
    bool big_endian;
};

/* Lists the storages of the references that have been read since the last call. */
bool storages_list(struct saved_value *saved, struct pickles *pickles, struct error *error);

struct torch_storage *storage_named(const struct saved_value *saved, struct span key);

/* The reference is ("storage", CLASS, KEY, DEVICE, COUNT), and in the older layouts also None or a
 * range (KEY, FIRST, COUNT) within the storage. Sets that range, in elements. NULL if it is none.
 */
const struct torch_storage *storage_referred_to(const struct saved_value *saved,
                                                const struct py_value *reference, uint64_t *first,
                                                uint64_t *count);

/* Of a class such as "torch.FloatStorage" or "torch.cuda.FloatTensor", given its last word.
 * DTYPE_INVALID for any other. */
uint32_t dtype_of_class(struct span name, const char *word);

/* Of a global such as "torch.float32". DTYPE_INVALID for any other. */
uint32_t dtype_of_global(struct span name);

/* UINT64_MAX if it cannot be told. */
uint64_t storage_size(const struct torch_storage *storage);
