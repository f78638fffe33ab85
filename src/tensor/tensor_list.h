/* Gathers a tensor set within the limits. */
#pragma once

#include "tensor/tensor.h"

/* Counts names against the limits. Starts zeroed. */
struct name_budget {
    uint64_t count;
    uint64_t bytes;
    uint64_t components;
};

/* Fails once a limit is passed, naming the path. */
bool name_budget_spend(struct name_budget *budget, struct span name, const char *path,
                       struct error *error);

/* Set the first two and zero the rest. The set must have its path. */
struct tensor_list {
    struct tensor_set *set;
    struct arena *arena;
    struct buffer tensors;
    struct name_budget names;
};

void tensor_list_free(struct tensor_list *list);

/* Appends a tensor under a copy of the key; the shape must outlive the set. If its type or shape is
 * unusable it has a fault. Otherwise the caller gives it a storage or a fault. The pointer is valid
 * until the next call. */
struct tensor *tensor_list_add(struct tensor_list *list, struct span key, uint32_t dtype,
                               struct shape shape, struct error *error);

/* The same for one of which only the key is known. */
struct tensor *tensor_list_add_unknown(struct tensor_list *list, struct span key,
                                       const struct fault *fault, struct error *error);

/* Gives a tensor the fault "PATH: tensor KEY WHAT", unless it has one. False if memory runs out. */
bool tensor_list_reject(struct tensor_list *list, struct tensor *tensor, enum error_code code,
                        const char *what, struct error *error);

/* Sorts the tensors by key and moves them into the set. Those with one key keep their order, and
 * the caller may still change any through the result. */
struct tensor *tensor_list_finish(struct tensor_list *list, struct error *error);
