/* The names that llama.cpp gives the weights of a language model, from those that they have in
 * Transformers and in Meta's code. */
#pragma once

#include "base/buffer.h"

#define MOST_STANDARD_NAMES 2

struct standard_names {
    char names[MOST_STANDARD_NAMES][96]; /* two where architectures use one name differently */
    size_t count;                        /* 0 for a name that is not in the table */
    bool is_expert;                      /* it becomes one block of a stack */
    uint64_t expert;
};

/* The name has dots between its parts. */
struct standard_names standard_names_of(struct span name);

/* Whether it is what a state space layer, such as Mamba's, has for log(-A). llama.cpp stores A. */
bool is_log_of_decay(struct span name);

/* Whether it is a buffer that follows from the config, and that converters leave out. */
bool is_derived_buffer(struct span name);
