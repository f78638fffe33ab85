/* One tree of arrays, in a folder of its own. */
#pragma once

#include "formats/orbax/frames.h"
#include "model/model.h"
#include "tensor/tensor_list.h"

struct item {
    const char *folder;
    struct span prefix; /* of its tensors' keys */
    bool is_database;

    /* What lists its contents. Any may be NULL. */
    const struct source *tree_metadata;
    const struct source *aggregate;
    const struct source *manifest;
};

/* Opens the files that list an item's contents. */
bool item_open(struct item *item, struct model *model, const struct listing *folder,
               struct error *error);

/* Damage goes to the model's problems and to the tensors that it spoils. */
bool item_add_tensors(const struct item *item, struct model *model, struct frames *frames,
                      struct tensor_list *tensors, struct error *error);

/* Lists the error as the reason why tensors may be missing. False if it has to be passed on. */
bool note_incomplete(struct model *model, const char *file, const struct error *error);
