/* The tensors of a LoRA adapter, by what the keys that peft gives them say. */
#pragma once

#include "model/model.h"

/* What is added to one module. */
struct lora {
    struct span module;
    const struct tensor *down;    /* A, of shape [rank, in, ...] */
    const struct tensor *up;      /* B, of shape [out, rank, ...] */
    const struct tensor *bias;    /* of B; or NULL */
    const struct tensor *lengths; /* for DoRA; or NULL */
    bool is_of_table;
};

/* A tensor that takes the place of the base's, or that the base lacks. */
struct replacement {
    struct span key;
    const struct tensor *tensor;
    bool is_own_module; /* it was trained as a copy, and so is tied to nothing */
};

struct adapter {
    const struct model *model;
    const struct lora *loras; /* by module */
    size_t lora_count;
    const struct replacement *replacements;
    size_t replacement_count;
};

/* Fails for an adapter that is damaged, incomplete or of a kind that smfs cannot merge. */
bool adapter_read(struct adapter *adapter, const struct model *model, struct arena *arena,
                  struct error *error);
