/* Puts a computed model together. It has tensors and their labels, and no graph. */
#pragma once

#include "model/model.h"
#include "model/names/tensor_paths.h"
#include "tensor/tensor_list.h"

/* Starts zeroed. */
struct draft {
    struct model *model;
    const struct model *source; /* that it is made from in the first place */
    const struct tensor_label *source_labels;
    struct tensor_list tensors;
    struct buffer labels;
};

void draft_free(struct draft *draft);

/* Puts a new model in the place of `*model`, which is closed with it from then on. Fails if the
 * source may lack tensors. */
bool draft_begin(struct draft *draft, struct model **model, struct error *error);

/* Adds a copy of the tensor, under its key. What it and the label point to must outlive the model.
 * A label without a name gets the key. */
bool draft_add(struct draft *draft, struct tensor tensor, struct tensor_label label,
               struct error *error);

/* Adds it under the key and the label of one of the source's model_weights. */
bool draft_add_as(struct draft *draft, struct tensor tensor, struct tensor_path weight,
                  struct error *error);

bool draft_finish(struct draft *draft, struct error *error);

/* The model then has the source's files and problems, and closes it. Fails, also by passing on
 * NULL, if the source may lack tensors. */
bool model_add_source(struct model *model, struct model *source, struct error *error);

/* Moves the text to a line of the model's summary, unless it is empty. */
bool add_to_recipe(struct model *model, const char *label, struct buffer *text,
                   struct error *error);

/* Some names, of which only the first are spelled out. Starts zeroed. */
struct mentions {
    struct buffer text;
    size_t count;
};

void mentions_free(struct mentions *names);
void mention(struct mentions *names, struct span name);

/* As add_to_recipe, with the reason after the names. */
bool add_names_to_recipe(struct model *model, const char *label, struct mentions *names,
                         const char *reason, struct error *error);

/* The location of the model, or for one that was drafted, of the stored model that it starts from.
 */
const struct location *location_on_disk(const struct model *model);
