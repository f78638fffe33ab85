/* The features that the ParseExample and ParseSequenceExample ops read. */
#pragma once

#include "model/graph/walk.h"
#include "model/needs.h"

bool parses_examples(struct span op);

/* Where a step puts the fixed features of an Example. */
struct dense_outputs {
    size_t first_feature; /* in the list */
    uint32_t count;
    uint32_t first_output; /* as the main graph numbers them */
};

/* Appends a struct feature for each that the step parses. A failure is left in the reader. */
struct dense_outputs list_features(struct buffer *features, const struct trace *trace,
                                   const struct step *step, struct span input,
                                   struct reader *reader, struct arena *arena);

/* Sorts them, and joins those that were parsed alike more than once. */
bool settle_features(struct buffer *features, struct error *error);
