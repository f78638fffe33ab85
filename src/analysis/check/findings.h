/* The result of a check. */
#pragma once

#include "analysis/progress.h"
#include "model/problems.h"

/* Starts zeroed, but for `work`. */
struct findings {
    struct work_done *work;
    struct problems problems;
    const char *subject; /* the model that was checked */
    const char *notice;  /* which of several it is, and why; or NULL */
    uint64_t sound_tensors;
    uint64_t sound_bytes;
    uint64_t unguarded_tensors; /* those of them that no checksum covers */
    bool are_constants;
};

static inline void findings_free(struct findings *findings)
{
    problems_free(&findings->problems);
}
