#include "model/standard_names.h"

#include "model/words.h"

#include <inttypes.h>
#include <stdio.h>

struct module_name {
    const char *standard;
    const char *const *sources;
};

static const struct module_name outside_blocks[] = {
    {"token_embd", WORDS("embed_in", "embed_tokens", "embedding", "embeddings", "tok_embeddings",
                         "word_embeddings", "wte")},
    {"token_embd_norm", WORDS("word_embeddings_layernorm")},
    {"position_embd", WORDS("wpe")},
    {"output_norm", WORDS("final_layer_norm", "final_layernorm", "ln_f", "norm", "norm_f")},
    {"output", WORDS("embed_out", "lm_head", "output")},
    {0},
};

static const struct module_name in_blocks[] = {
    {"attn_norm", WORDS("attention_norm", "input_layernorm", "ln_1", "norm")},
    {"attn_q", WORDS("attention.wq", "self_attn.q_proj")},
    {"attn_k", WORDS("attention.wk", "self_attn.k_proj")},
    {"attn_v", WORDS("attention.wv", "self_attn.v_proj")},
    {"attn_qkv", WORDS("attention.query_key_value", "attn.c_attn", "self_attention.query_key_value",
                       "self_attn.qkv_proj")},
    {"attn_q_norm", WORDS("self_attn.q_norm")},
    {"attn_k_norm", WORDS("self_attn.k_norm")},
    {"attn_output", WORDS("attention.dense", "attention.wo", "attn.c_proj", "self_attention.dense",
                          "self_attn.dense", "self_attn.o_proj")},
    {"post_attention_norm", WORDS("post_attention_layernorm", "post_self_attn_layernorm")},
    {"ffn_norm", WORDS("ffn_norm", "ln_2", "post_attention_layernorm", "pre_feedforward_layernorm",
                       "pre_mlp_layernorm")},
    {"ffn_gate", WORDS("feed_forward.w1", "mlp.gate_proj")},
    {"ffn_up", WORDS("feed_forward.w3", "mlp.c_fc", "mlp.dense_h_to_4h", "mlp.fc1",
                     "mlp.gate_up_proj", "mlp.up_proj")},
    {"ffn_down",
     WORDS("feed_forward.w2", "mlp.c_proj", "mlp.dense_4h_to_h", "mlp.down_proj", "mlp.fc2")},
    {"post_ffw_norm", WORDS("post_feedforward_layernorm", "post_mlp_layernorm")},
    {"ffn_gate_inp", WORDS("block_sparse_moe.gate", "feed_forward.gate", "mlp.gate", "mlp.router")},
    {"ffn_gate_inp_shexp", WORDS("mlp.shared_expert_gate")},
    {"ffn_gate_shexp", WORDS("mlp.shared_expert.gate_proj", "mlp.shared_experts.gate_proj")},
    {"ffn_up_shexp", WORDS("mlp.shared_expert.up_proj", "mlp.shared_experts.up_proj")},
    {"ffn_down_shexp", WORDS("mlp.shared_expert.down_proj", "mlp.shared_experts.down_proj")},
    {"ssm_in", WORDS("mamba.in_proj", "mixer.in_proj")},
    {"ssm_conv1d", WORDS("mamba.conv1d", "mixer.conv1d")},
    {"ssm_x", WORDS("mamba.x_proj", "mixer.x_proj")},
    {"ssm_dt", WORDS("mamba.dt_proj", "mixer.dt_proj")},
    {"ssm_norm", WORDS("mamba.norm", "mixer.norm")},
    {"ssm_out", WORDS("mamba.out_proj", "mixer.out_proj")},
    {0},
};

/* The parameters of a state space layer that are neither a weight nor a bias, in any module. */
static const struct module_name bare_in_blocks[] = {
    {"ssm_a", WORDS("A_log")},
    {"ssm_d", WORDS("D")},
    {"ssm_dt.bias", WORDS("dt_bias")},
    {0},
};

static const struct module_name in_experts[] = {
    {"ffn_gate_exps", WORDS("gate_proj", "w1")},
    {"ffn_up_exps", WORDS("up_proj", "w3")},
    {"ffn_down_exps", WORDS("down_proj", "w2")},
    {0},
};

/* A scope taken apart at a numbered item: "model", 3 and "mlp.up_proj". */
struct numbered {
    struct span before;
    uint64_t number;
    struct span after;
};

/* Finds the first number that follows one of those parts. */
static bool find_numbered(struct span scope, const char *const *lists, struct numbered *found)
{
    struct span previous = SPAN("");
    struct span part;
    for (size_t at = 0; span_next_part(scope, '.', &at, &part); previous = part) {
        if (span_among(previous, lists) && span_to_decimal(part, &found->number)) {
            found->before = span_head(scope, (size_t)(previous.data - scope.data));
            found->after = span_from(scope, at);
            return true;
        }
    }
    return false;
}

struct standard_names standard_names_of(struct span name)
{
    struct standard_names found = {0};
    struct span attribute = last_part(name);
    struct span scope = scope_of(name);
    struct numbered block = {.before = scope_of(scope), .after = last_part(scope)};
    struct numbered expert;
    const struct module_name *table = outside_blocks;
    char prefix[32] = "";
    if (find_numbered(scope, WORDS("h", "layers"), &block)) {
        table = in_blocks;
        snprintf(prefix, sizeof prefix, "blk.%" PRIu64 ".", block.number);
    }
    if (part_has_word(block.before, WORD_TOWER))
        return found;
    for (const struct module_name *bare = bare_in_blocks; table == in_blocks && bare->standard;
         bare++)
        if (span_among(attribute, bare->sources))
            snprintf(found.names[found.count++], sizeof *found.names, "%s%s", prefix,
                     bare->standard);
    if (!span_among(attribute, WORDS("bias", "weight")))
        return found;
    struct span module = block.after;
    if (table == in_blocks && find_numbered(module, WORDS("experts"), &expert)) {
        table = in_experts;
        module = expert.after;
        found.is_expert = true;
        found.expert = expert.number;
    }
    for (; table->standard && found.count < MOST_STANDARD_NAMES; table++)
        if (span_among(module, table->sources))
            snprintf(found.names[found.count++], sizeof *found.names, "%s%s.%.*s", prefix,
                     table->standard, (int)attribute.size, attribute.data);
    return found;
}

bool is_log_of_decay(struct span name)
{
    return span_is(last_part(name), "A_log");
}

bool is_derived_buffer(struct span name)
{
    struct span own = span_from(name, scope_of(scope_of(name)).size);
    return span_among(own, WORDS(".attention.bias", ".attention.masked_bias", ".attn.bias",
                                 ".attn.masked_bias", ".rotary_emb.inv_freq"));
}
