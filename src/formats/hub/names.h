/* What Hugging Face's libraries call the files of a model. */
#pragma once

#include "io/listing.h"

#define CONFIG_NAME "config.json"
#define PIPELINE_NAME "model_index.json"

struct hub_library {
    const char *config_name;
    const char *stem; /* of the weights that it saves */
    bool reads_shards;
};

extern const struct hub_library transformers_library, diffusers_library, peft_library;

/* A file that a library looks for: its weights, or the index of their shards. */
struct weights_name {
    const struct hub_library *library;
    size_t precedence;   /* of several in a folder, the lowest is loaded */
    struct span variant; /* empty for the usual weights */
    bool is_pickled;
};

bool parse_weights_name(struct span name, struct weights_name *parsed);

/* "model-00001-of-00002.safetensors" */
bool is_shard_name(struct span name);

/* Whether it is a library's weights, their index or one of their shards, in any variant. */
bool is_weights_file(struct span name);

/* Of the files in a folder for which is_weights_file holds; or NULL. */
const char *first_weights_file(const struct listing *folder);

/* Whether a library reads a file of that name with the weights: a config, a tokenizer or code. */
bool is_loaded_file(struct span name);

/* "checkpoint-500", as a Trainer names the folder of a step. */
bool parse_step_name(struct span name, uint64_t *step);

static inline bool is_step_name(struct span name)
{
    return parse_step_name(name, &(uint64_t){0});
}

/* "2_Dense/...": sentence-transformers keeps the last layers of a model in such folders. */
bool is_in_module_folder(struct span path);
