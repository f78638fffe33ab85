#include "formats/hub/sizes.h"

#include "model/json.h"

/* The first that a config has counts. */
static const char *const *const keys[SIZE_COUNT] = {
    [SIZE_LAYERS] = WORDS("encoder_layers", "num_encoder_layers", "num_hidden_layers", "n_layer",
                          "n_layers", "num_layers", "depth"),
    [SIZE_DECODER_LAYERS] = WORDS("decoder_layers", "num_decoder_layers"),
    [SIZE_HIDDEN] = WORDS("d_model", "hidden_size", "n_embd", "n_embed", "dim"),
    [SIZE_HEADS] =
        WORDS("encoder_attention_heads", "num_attention_heads", "n_head", "n_heads", "num_heads"),
    [SIZE_KEY_HEADS] = WORDS("num_key_value_heads"),
    [SIZE_HEAD] = WORDS("head_dim", "d_kv"),
    [SIZE_FEED_FORWARD] =
        WORDS("encoder_ffn_dim", "intermediate_size", "d_ff", "ffn_dim", "n_inner"),
    [SIZE_DECODER_FEED_FORWARD] = WORDS("decoder_ffn_dim"),
    [SIZE_EXPERTS] = WORDS("num_local_experts", "num_experts", "n_routed_experts"),
    [SIZE_VOCABULARY] = WORDS("vocab_size"),
    [SIZE_POSITIONS] = WORDS("max_position_embeddings", "n_positions"),
    [SIZE_TOKEN_TYPES] = WORDS("type_vocab_size"),
    [SIZE_LABELS] = WORDS("num_labels", "id2label"),
    [SIZE_IN_CHANNELS] = WORDS("in_channels"),
    [SIZE_OUT_CHANNELS] = WORDS("out_channels"),
    [SIZE_CROSS_ATTENTION] = WORDS("cross_attention_dim"),
};

const char *const token_tables[] = {"backbone.embeddings.weight",
                                    "embed_in.weight",
                                    "embed_tokens.weight",
                                    "shared.weight",
                                    "tok_embeddings.weight",
                                    "token_embedding.weight",
                                    "word_embeddings.weight",
                                    "wte.weight",
                                    NULL};

struct stated_size stated_size(const json_t *settings, enum model_size size)
{
    for (const char *const *key = keys[size]; *key; key++) {
        const json_t *value = json_object_get(settings, *key);
        if (!value || json_is_null(value))
            continue;
        int64_t number = size == SIZE_LABELS && json_is_object(value)
                             ? (int64_t)json_object_size(value)
                             : json_integer_value(value);
        bool is_plausible = number > 0 && number <= INT32_MAX;
        return (struct stated_size){.key = *key, .value = is_plausible ? number : 0};
    }
    return (struct stated_size){0};
}

const char *text_section(const json_t *config)
{
    static const char *const names[] = {"text_config", "llm_config", "language_config"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (json_is_object(json_object_get(config, names[i])))
            return names[i];
    return NULL;
}

const json_t *text_settings(const json_t *config)
{
    const char *section = text_section(config);
    return section ? json_object_get(config, section) : config;
}

enum tie stated_tie(const json_t *config)
{
    const json_t *top = json_object_get(config, "tie_word_embeddings");
    const json_t *text = json_object_get(text_settings(config), "tie_word_embeddings");
    bool says_yes = json_is_true(top) || json_is_true(text);
    bool says_no = json_is_false(top) || json_is_false(text);
    if (says_yes == says_no)
        return TIE_UNSTATED;
    return says_yes ? TIE_YES : TIE_NO;
}

struct span architecture_of(const json_t *config)
{
    struct span name = span_of_json(json_array_get(json_object_get(config, "architectures"), 0));
    return name.size ? name : json_text(config, "_class_name");
}

bool is_library_config(const json_t *config)
{
    return json_text(config, "model_type").size || architecture_of(config).size;
}

bool is_size_key(struct span key)
{
    for (enum model_size size = 0; size < SIZE_COUNT; size++)
        if (span_among(key, keys[size]))
            return true;
    return false;
}

bool ends_in_any(struct span key, const char *const *endings)
{
    for (; *endings; endings++) {
        struct span rest = key;
        if (span_strip_suffix(&rest, *endings) && (!rest.size || span_ends_with(rest, ".")))
            return true;
    }
    return false;
}
