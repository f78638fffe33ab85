/* The one table of words that mean something in the name of a tensor. It serves where no graph or
 * config records more, and only ever for whole words. */
#pragma once

#include "model/conventions.h"
#include "model/format.h"

enum meaning {
    /* Spelled exactly so, as a whole part of a name, less any counter. */
    WORD_OPTIMIZER_CLASS,  /* names a scope or a slot in TensorFlow */
    WORD_OPTIMIZER_OBJECT, /* what Keras 3 calls one */
    WORD_OPTIMIZER,
    WORD_OPTIMIZER_PREFIX,
    WORD_SLOT,
    WORD_SLOT_SCOPE, /* between an optimizer's class and the name of a weight */
    WORD_COUNTER,
    WORD_SEED,
    WORD_RUNNING_SUM,
    WORD_TALLY,
    WORD_RANGE,
    WORD_METRICS,
    WORD_RECORDS,
    WORD_MEASURE,
    WORD_KERNEL,
    WORD_DEPTHWISE_KERNEL,
    WORD_WEIGHT, /* PyTorch's word for a kernel, a table or a scale */
    WORD_TABLE,
    WORD_RECURRENT_KERNEL,
    WORD_BIAS,
    WORD_SCALE,
    WORD_SHIFT,
    WORD_MEAN,
    WORD_VARIANCE,
    WORD_LENGTH,          /* the g of a weight normalization */
    WORD_SINGULAR_VECTOR, /* with which Keras normalizes a kernel while it trains */
    WORD_PARAMETER,       /* any other number that is learned */
    WORD_DENSE_MODULE,    /* llama.cpp's, whose words say too little one by one */

    /* In any case, among the words of a part such as "Conv2d_1a" or "input_layernorm". */
    WORD_DENSE,
    WORD_CONV,
    WORD_DEPTHWISE,
    WORD_TRANSPOSED,
    WORD_EMBEDDING,
    WORD_BATCH_NORM,
    WORD_NORM,
    WORD_LSTM,
    WORD_GRU,
    WORD_RNN,
    WORD_FORWARD,
    WORD_BACKWARD,
    WORD_QUERY,
    WORD_KEY,
    WORD_VALUE,
    WORD_GATE,
    WORD_UP,
    WORD_FUSED,
    WORD_HEAD,
    WORD_POSITION,
    WORD_UPSAMPLING,
    WORD_TRAINING_COUNT,
    WORD_QUANTIZER,
    WORD_LIMIT,
    WORD_AVERAGED, /* a second copy of a model, which follows the first slowly */
    WORD_TOWER,    /* a network beside a language model, whose modules have the same names */
    WORD_COUNT
};

/* Whether a part of a name is one of the words with that meaning. */
bool word_is(struct span part, enum meaning meaning);

/* Whether any part of a path, between slashes, is. */
bool path_has_word(struct span path, enum meaning meaning);

/* Whether one of the words within a part, or within a whole name, has the meaning. */
bool part_has_word(struct span part, enum meaning meaning);

/* What follows the last slash or dot, less any ":0". */
struct span last_part(struct span name);

/* What comes before that slash or dot; empty if there is none. */
struct span scope_of(struct span name);

/* The kind of weight that a last part names; USE_UNKNOWN also for "weight", which may be several.
 */
enum use_kind kind_of_word(struct span part);

/* Step counters, seeds, metrics and ranges of indexes. */
bool is_bookkeeping(struct span name, const struct tensor *tensor);

/* In doubt it says weight, since leaving a weight out is the worse mistake. */
enum role role_by_words(struct span name, const struct tensor *tensor);
