/* What a config says of a model's sizes, under whichever names its architecture has for them. */
#pragma once

#include "base/span.h"

#include <jansson.h>

enum model_size {
    SIZE_LAYERS, /* of the encoder, if there is a decoder too */
    SIZE_DECODER_LAYERS,
    SIZE_HIDDEN,
    SIZE_HEADS,
    SIZE_KEY_HEADS,
    SIZE_HEAD,
    SIZE_FEED_FORWARD,
    SIZE_DECODER_FEED_FORWARD,
    SIZE_EXPERTS,
    SIZE_VOCABULARY,
    SIZE_POSITIONS,
    SIZE_TOKEN_TYPES,
    SIZE_LABELS,
    SIZE_IN_CHANNELS,
    SIZE_OUT_CHANNELS,
    SIZE_CROSS_ATTENTION,
    SIZE_COUNT
};

struct stated_size {
    const char *key;
    int64_t value; /* 0 unless the config has one positive number for it */
};

/* All of these take NULL for the settings. */

struct stated_size stated_size(const json_t *settings, enum model_size size);

/* The key of the language model's own settings, or NULL if they are at the top. */
const char *text_section(const json_t *config);
const json_t *text_settings(const json_t *config);

/* Whether the output layer is the table of tokens. */
enum tie {
    TIE_UNSTATED, /* or the config says both */
    TIE_YES,
    TIE_NO
};

enum tie stated_tie(const json_t *config);

/* The name of the model's class, or nothing. */
struct span architecture_of(const json_t *config);

/* Whether transformers or diffusers wrote it. */
bool is_library_config(const json_t *config);

/* Whether stated_size knows that key. */
bool is_size_key(struct span key);

/* Endings of the keys of tables with a row for each token. */
extern const char *const token_tables[];

/* Whether a key's last parts, between dots, are one of those. */
bool ends_in_any(struct span key, const char *const *endings);
