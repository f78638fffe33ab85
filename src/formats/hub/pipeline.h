/* A diffusers pipeline: model_index.json, and a folder for each of its parts. It is one model,
 * whose keys start with the part, as in "unet/conv_in.weight". */
#pragma once

#include "model/model.h"

struct pipeline_part {
    const char *name;
    const struct model *model;
    size_t first_tensor; /* in the pipeline's set, where they keep their order */
};

/* A pipeline's `own`. */
struct pipeline {
    struct pipeline_part *parts; /* those with weights, by name */
    size_t count;
};

/* Leaves the location alone unless the folder is a pipeline, and has the weights of some part. */
bool locate_pipeline(const struct listing *folder, struct location *location, struct arena *arena,
                     struct error *error);

bool is_pipeline(const struct model *model);

/* Each of these does the job of the member of struct format with that name. */
bool pipeline_open(struct model *model, struct error *error);
bool pipeline_label(const struct model *model, const struct tensor_set *set,
                    struct tensor_label *labels, struct arena *arena, struct error *error);
bool pipeline_describe(const struct model *model, fact_visitor *visit, void *context,
                       struct error *error);
bool pipeline_check(const struct model *model, struct problems *problems, struct error *error);
