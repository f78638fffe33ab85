/* Which tensor of one model is set against which of the other. */
#pragma once

#include "analysis/diff/change.h"
#include "analysis/diff/compare.h"
#include "analysis/diff/scope.h"
#include "model/names/labels.h"

enum matching {
    MATCH_PATH,
    MATCH_NAME,
    MATCH_CONTENT
};

/* A tensor of A, of B, or one of each. The side that is absent has no tensor. */
struct pair {
    struct tensor_path a;
    struct tensor_path b;
    enum change change;
    /* If the elements were compared, and the two are not simply equal; else NULL. */
    const struct difference *difference;
    const char *failure; /* why it is unreadable */
};

static inline struct span pair_path(const struct pair *pair)
{
    return pair->a.tensor ? pair->a.path : pair->b.path;
}

struct pairing {
    struct pair *pairs; /* by path; the only change that is set is CHANGE_RENAMED */
    size_t count;
    struct scopes ignored; /* under MATCH_NAME */
    size_t by_ending; /* how many pairs have names that differ in the models around their layer */
};

bool pair_tensors(struct pairing *pairing, const struct model *a_model, const struct model *b_model,
                  enum matching matching, bool weights_only, struct arena *arena,
                  struct error *error);
