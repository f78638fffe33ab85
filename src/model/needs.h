/* What a signature needs of a request beyond the types of its inputs. Only its graph tells. */
#pragma once

#include "model/graph/meta_graph.h"

enum feature_kind {
    FEATURE_FIXED,
    FEATURE_VARLEN,
    FEATURE_RAGGED
};

/* A string that the graph can work with, such as an image if it decodes one. May be zeroed. */
struct sample {
    struct span bytes;
    bool is_binary;
};

/* A value that is parsed from an input that holds tf.Examples. */
struct feature {
    struct span input;
    struct span key; /* empty if it is not a constant */
    enum feature_kind kind;
    uint32_t dtype;
    struct shape shape;
    bool is_required;
    bool is_sequence; /* a feature list of a SequenceExample, whose first axis is the steps */
    struct sample sample;
};

struct input_needs {
    struct shape shape; /* the input's, with whatever the graph adds to it */
    struct sample sample;
};

struct needs {
    const struct feature *features; /* by input, then by key */
    size_t feature_count;
    /* Those parsed from what is no input as it came, such as one that was decompressed, or the
     * value of another feature. Their `input` is empty. */
    const struct feature *inner_features;
    size_t inner_feature_count;
    const struct input_needs *inputs; /* as in the signature; NULL if the graph does not tell */
};

/* Worked out on first use. A graph that is damaged, or of a format that cannot be followed, tells
 * nothing. Fails only if this attempt does. */
const struct needs *signature_needs(const struct meta_graph *graph,
                                    const struct signature *signature, struct error *error);

/* Whether an input could hold strings. If none does, there is no need to read the graph. */
bool may_have_features(const struct signature *signature);

const char *feature_kind_name(enum feature_kind kind);

/* How many values a request should give it; in each step, if it is a sequence. */
uint64_t feature_length(const struct feature *feature);

/* NULL if it has none with that key. */
const struct signature_tensor *signature_tensor(const struct signature *signature, enum side side,
                                                struct span key);
