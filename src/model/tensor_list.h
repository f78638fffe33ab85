/* Gathers a tensor set within the limits. Shared by the readers of bundles, V1 files and graphs. */
#pragma once

#include "model/piece.h"

/* Counts names against the limits. Starts zeroed. */
struct name_budget {
    uint64_t count;
    uint64_t bytes;
    uint64_t components;
};

/* Fails the reader once a limit is passed. */
bool name_budget_spend(struct name_budget *budget, struct span name, struct reader *reader);

struct tensor_list {
    struct tensor_set *set;
    struct arena *arena;
    struct buffer tensors;
    struct name_budget names;
};

void tensor_list_free(struct tensor_list *list);

/* Appends a tensor without pieces, under a copy of the key. If its type or shape is unusable it has
 * a fault. The pointer is valid until the next call; NULL if the reader has been failed. */
struct tensor *tensor_list_add(struct tensor_list *list, struct span key, uint32_t dtype,
                               struct shape shape, struct reader *reader);

/* Gives a tensor the fault "PATH: tensor KEY WHAT", unless it has one. False if memory runs out. */
bool tensor_list_condemn(struct tensor_list *list, struct tensor *tensor, enum error_code code,
                         const char *what, struct error *error);

/* Fills in a piece's box and number of elements, or condemns the tensor. */
bool tensor_list_place(struct tensor_list *list, struct tensor *tensor, struct piece *piece,
                       const Tf__Slice *slice, struct error *error);

/* Moves the tensors, which must be in order of key, into the set, and checks their partitions. */
bool tensor_list_finish(struct tensor_list *list, struct error *error);

/* Fails unless a checkpoint with that stamp may be read by the format's first version. */
bool check_checkpoint_version(const Tf__Versions *version, const char *path, struct error *error);
