/* Where each tensor of a set appears in the tree. */
#pragma once

#include "model/names/name_index.h"
#include "tensor/tensor.h"

/* What a tensor reserves: the files in its directory, and its file in each flat view. */
extern const struct name_rules tensor_name_rules;

/* Paths from keys. An item is a tensor's number in the set. */
const struct name_index *tensor_index(const struct tensor_set *set, struct error *error);

struct tensor_path {
    struct span path; /* ends in a NUL */
    const struct tensor *tensor;
};

struct tensor_paths {
    const struct tensor_path *sorted; /* by path */
    size_t count;
    const uint32_t *position; /* in `sorted`, by a tensor's number, for those that are there */
};

/* The paths of tensor_index, spelled out. */
const struct tensor_paths *tensor_paths(const struct tensor_set *set, struct error *error);

/* The same for any index over the set. */
struct tensor_paths *tensor_paths_from(const struct tensor_set *set, const struct name_index *index,
                                       struct arena *arena, struct error *error);

static inline struct span path_of_tensor(const struct tensor_paths *paths,
                                         const struct tensor *tensor)
{
    return paths->sorted[paths->position[tensor_number(tensor)]].path;
}
