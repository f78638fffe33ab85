/* The files that hold the data of a model's tensors, each opened once however many name it. */
#pragma once

#include "model/model.h"
#include "tensor/tensor_list.h"

/* Set the first two and zero the rest. */
struct part_cache {
    struct model *model;
    const char *index; /* the path of the file that names them */
    void *tree;
};

void part_cache_free(struct part_cache *cache);

/* As model_open_part. It sets the source, or else the fault if the failure is a permanent one. */
bool part_cache_open(struct part_cache *cache, struct span name, const struct source **source,
                     const struct fault **fault, struct error *error);

/* Gives a tensor a fault that names it, and tells what is wrong with its part. */
bool reject_for_part(struct tensor_list *list, struct tensor *tensor, const struct fault *fault,
                     struct error *error);
