/* Finds the tensors in a pickled value, and gives each the keys and indexes that lead to it. */
#pragma once

#include "formats/pytorch/tensors.h"
#include "model/format.h"

/* A tensor that is no weight, by where it was found. */
struct keyed_role {
    struct span key;
    enum role role;
    uint64_t elements;
};

/* Puts every key below the scope, unless that is empty. Each of these appends to `roles`. */
bool walk_value(const struct tensor_sink *sink, struct span scope, struct buffer *roles);

struct array_counts {
    size_t all;
    size_t weights; /* of those, by their types and shapes */
};

/* As walk_value, for a value whose tensors are only counted. The keys live in the pickles' arena.
 */
bool walk_for_roles(const struct saved_value *saved, struct pickles *pickles, const char *path,
                    struct buffer *roles, struct array_counts *counts, struct error *error);

/* TorchScript's constants, under the names that its code has for them. */
bool walk_constants(const struct tensor_sink *sink, struct buffer *roles);

/* The dict of a torch.nn.Module's attributes, or NULL for any other value. */
struct py_value *module_attributes(const struct py_value *value);

static inline bool is_script_class(struct span name)
{
    return span_starts_with(name, "__torch__.");
}

/* Gives the tensors of the set the roles that a walk has found. */
void label_as_walked(const struct buffer *roles, const struct tensor_set *set,
                     struct tensor_label *labels);
