/* A SavedModel's fingerprint.pb: hashes that TensorFlow took when it saved. smfs only shows them.
 */
#pragma once

#include "base/source.h"
#include "model/problems.h"

#define FINGERPRINT_PARTS 6

struct fingerprint {
    size_t count; /* 0 if there is none */
    struct {
        const char *name;
        struct span value; /* a hash in decimal, or the UUID */
    } parts[FINGERPRINT_PARTS];
    const struct source *source;
};

/* TensorFlow loads a model whose fingerprint is damaged, so that is only a warning. */
bool fingerprint_load(struct fingerprint *fingerprint, const char *directory,
                      struct problems *problems, struct arena *arena, struct error *error);
