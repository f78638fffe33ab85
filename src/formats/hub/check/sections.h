/* Which tensors each section of a config speaks of. A model that also sees or hears has sizes of
 * its own for that, under vision_config or audio_config. */
#pragma once

#include "model/names/tensor_paths.h"

#include <jansson.h>

/* Tensors under the keys that a loader would find, in the order of those. */
struct stored_weights {
    const struct tensor_path *items;
    size_t count;
    bool is_incomplete; /* some could not be listed */
};

struct section {
    const char *name; /* its key in the config; NULL for the top */
    const json_t *settings;
    struct stored_weights weights;
    /* Of a list with an entry for each layer, if some layers are left out; or 0. */
    size_t list_size;
    bool needs_first_norm;  /* layer 0 is known to have an attn_norm; ModernBERT has none */
    bool has_other_modules; /* the model has, with sections of their own */
};

#define MOST_SECTIONS 4

struct sections {
    struct section items[MOST_SECTIONS];
    size_t count;
};

/* There are none if the layout is not one that transformers or diffusers themselves define. A
 * tensor is left out if there is no telling whose it is. */
bool find_sections(struct sections *sections, const json_t *config, struct stored_weights weights,
                   struct arena *arena, struct error *error);
