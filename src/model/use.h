/* What each of a model's tensors is for. It is taken from a config or a graph where the file has
 * one, and else from whole words in the names. A wrong entry is worse than none. */
#pragma once

#include "model/conventions.h"
#include "model/model.h"
#include "model/names/tensor_paths.h"

enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_NAME,
    EVIDENCE_CONFIG,
    EVIDENCE_GRAPH,
};

/* Whatever is zero is not known. */
struct use {
    struct span layer; /* the weights of one layer share it */
    enum layer_op op;
    enum use_kind kind;
    struct axes axes;
    enum evidence evidence;
    enum framework framework; /* whose convention a config or a name shows it to follow */
};

struct uses {
    /* Each weight and each other constant of a graph, by its path in by-name/. */
    const struct tensor_path *listed;
    size_t count;
    const struct tensor_set *tensors;
    struct use *items; /* by number: of the model's tensors, and then of its inner constants */
    size_t item_count;
    const size_t
        *originals; /* by number: that of the tensor which it copies, or its own; or NULL */
};

/* Worked out on first use. It reads no tensor data but small operands. A graph or config that is
 * damaged tells nothing. */
const struct uses *model_uses(const struct model *model, struct error *error);

/* These take one of the model's tensors or inner constants. */
static inline size_t use_number(const struct uses *uses, const struct tensor *tensor)
{
    return (tensor->set == uses->tensors ? 0 : uses->tensors->count) + tensor_number(tensor);
}

static inline size_t original_number(const struct uses *uses, const struct tensor *tensor)
{
    size_t number = use_number(uses, tensor);
    return uses->originals && tensor->set == uses->tensors ? uses->originals[number] : number;
}

static inline struct use *use_of(const struct uses *uses, const struct tensor *tensor)
{
    return &uses->items[original_number(uses, tensor)];
}

/* "-" for none. */
const char *evidence_name(enum evidence evidence);
