#include "formats/hub/check/shapes.h"

#include "base/escape.h"

static const char *const queries[] = {"q_proj.weight", "query.weight", "SelfAttention.q.weight",
                                      NULL};
static const char *const heads[] = {"lm_head.weight", "embed_out.weight", NULL};
static const char *const norms[] = {"attention_norm.weight",
                                    "attn_norm.weight",
                                    "final_layer_norm.weight",
                                    "input_layernorm.weight",
                                    "layer_norm1.weight",
                                    "layernorm_before.weight",
                                    "ln_1.weight",
                                    "norm1.weight",
                                    "norm_f.weight",
                                    "operator_norm.weight",
                                    "output.LayerNorm.weight",
                                    "post_attention_layernorm.weight",
                                    "sa_layer_norm.weight",
                                    NULL};
static const char *const widenings[] = {"dense_h_to_4h.weight",
                                        "experts.0.w1.weight",
                                        "fc1.weight",
                                        "feed_forward.up_proj.weight",
                                        "intermediate.dense.weight",
                                        "intermediate_dense.weight",
                                        "linear_fc1.weight",
                                        "mlp.gate_up_proj.weight",
                                        "mlp.up_proj.weight",
                                        "wi.weight",
                                        "wi_0.weight",
                                        NULL};

/* Where a size shows, and what else a sound model may have there. */
static const struct witness {
    const char *const *endings;
    enum model_size size;
    int axis;
    int rank;
    int spare_rows;        /* for padding */
    const char *spare_key; /* of a setting that may add rows; or NULL */
    bool is_per_head;      /* the extent is the size times that of a head */
    bool may_be_gated;     /* a gate of the same size may lie in the same tensor */
} witnesses[] = {
    {token_tables, SIZE_VOCABULARY, .rank = 2},
    {heads, SIZE_VOCABULARY, .rank = 2},
    {norms, SIZE_HIDDEN, .rank = 1},
    {queries, SIZE_HIDDEN, .axis = 1, .rank = 2},
    {widenings, SIZE_FEED_FORWARD, .rank = 2, .may_be_gated = true},
    {widenings, SIZE_DECODER_FEED_FORWARD, .rank = 2, .may_be_gated = true},
    {queries, SIZE_HEADS, .rank = 2, .is_per_head = true, .may_be_gated = true},
    {WORDS("k_proj.weight"), SIZE_KEY_HEADS, .rank = 2, .is_per_head = true},
    {WORDS("gate.weight", "router.weight"), SIZE_EXPERTS, .rank = 2,
     .spare_key = "n_shared_experts"},
    {WORDS("position_embeddings.weight", "wpe.weight", "embed_positions.weight"), SIZE_POSITIONS,
     .rank = 2, .spare_rows = 2},
    {WORDS("token_type_embeddings.weight"), SIZE_TOKEN_TYPES, .rank = 2},
    {WORDS("classifier.weight", "classifier.out_proj.weight", "score.weight"), SIZE_LABELS,
     .rank = 2},
    {WORDS("conv_in.weight"), SIZE_IN_CHANNELS, .axis = 1, .rank = 4},
    {WORDS("conv_out.weight"), SIZE_OUT_CHANNELS, .rank = 4},
    {WORDS("attn2.to_k.weight"), SIZE_CROSS_ATTENTION, .axis = 1, .rank = 2},
};

int64_t logical_extent(const struct tensor *tensor, int axis)
{
    if (tensor->undecoded || axis >= tensor->shape.rank || !tensor->elements)
        return 0;
    return tensor->shape.dims[axis];
}

/* NULL if the section has none. */
static const struct tensor *first_ending_in(const struct section *section,
                                            const char *const *endings)
{
    for (size_t i = 0; i < section->weights.count; i++)
        if (ends_in_any(section->weights.items[i].path, endings))
            return section->weights.items[i].tensor;
    return NULL;
}

/* A config leaves out a size that is its class's default, so the queries may have to tell. Latent
 * attention has heads of several sizes. */
static int64_t size_of_head(const struct section *section, enum model_size size)
{
    int64_t stated = stated_size(section->settings, SIZE_HEAD).value;
    int64_t count = stated_size(section->settings, SIZE_HEADS).value;
    if (json_object_get(section->settings, "kv_lora_rank"))
        return 0;
    if (stated || !count || size == SIZE_HEADS)
        return stated;
    const struct tensor *first = first_ending_in(section, queries);
    return first ? logical_extent(first, 0) / count : 0;
}

static bool is_witness(const struct witness *witness, const json_t *settings,
                       struct tensor_path entry)
{
    return entry.tensor->shape.rank == witness->rank &&
           logical_extent(entry.tensor, witness->axis) &&
           ends_in_any(entry.path, witness->endings) &&
           size_covers(settings, witness->size, entry.path);
}

static bool agrees(const struct witness *witness, const json_t *settings, int64_t expected,
                   int64_t extent)
{
    int64_t spare = witness->spare_rows;
    if (witness->spare_key)
        spare = json_integer_value(json_object_get(settings, witness->spare_key));
    if (extent >= expected && extent - expected <= MAX(spare, 0))
        return true;
    return witness->may_be_gated && extent == 2 * expected;
}

/* Tokens that start a text or stand for images may be read and never written, and a draft model or
 * a translator may write others than it reads. */
static bool has_other_tokens(const struct section *section, const struct witness *witness,
                             int64_t expected, int64_t rows)
{
    const json_t *settings = section->settings;
    if (witness->endings == heads)
        return rows == expected - 1 || is_stated_otherwise(settings, WORDS("vocab_size"), rows);
    if (is_stated_otherwise(settings, WORDS("padded_vocab"), rows))
        return true;
    return rows > expected && section->has_other_modules &&
           (first_ending_in(section, heads) || json_object_get(settings, "num_codebooks"));
}

/* Whether a tensor that disagrees may have its size for another reason. */
static bool is_excused(const struct section *section, const struct witness *witness,
                       int64_t expected, const struct tensor *tensor)
{
    const json_t *settings = section->settings;
    int64_t extent = logical_extent(tensor, witness->axis);
    switch (witness->size) {
    case SIZE_VOCABULARY:
        return has_other_tokens(section, witness, expected, extent);
    case SIZE_FEED_FORWARD:
    case SIZE_DECODER_FEED_FORWARD:
        /* Where they are counted from 0, fc1 is the one that narrows again. */
        return (logical_extent(tensor, 1) == expected && extent < expected) ||
               is_stated_otherwise(settings, WORDS("intermediate_size", "out_hidden_size"), extent);
    case SIZE_HIDDEN:
        /* Attention may take more than the hidden state, so the norms know better. */
        return (witness->endings == queries && first_ending_in(section, norms)) ||
               is_stated_otherwise(settings, WORDS("d_latents", "embed_dim", "true_hidden_size"),
                                   extent);
    case SIZE_POSITIONS:
        return is_stated_otherwise(settings, WORDS("_positions"), extent);
    case SIZE_LABELS:
        /* A model that picks among choices scores each with one row, whatever its labels. */
        return !span_ends_with(architecture_of(settings), "Classification");
    case SIZE_IN_CHANNELS:
        /* A model of videos may join an image to each frame. */
        return extent == 2 * expected &&
               first_ending_in(section, WORDS("transformer_in.norm.weight"));
    default:
        return false;
    }
}

static bool report(const struct section_check *check, struct stated_size stated,
                   const struct tensor_path *entry, int64_t head, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "%s is ", show(entry->path).text);
    shape_print(&text, entry->tensor->shape);
    if (head > 1)
        buffer_printf(&text, ", with %" PRId64 " rows for each head", head);
    report_size(check, stated, buffer_text(&text));
    return buffer_ok(&text, error);
}

/* The first that contradicts the config, unless another agrees with it. */
static const struct tensor_path *find_contradiction(const struct section *section,
                                                    const struct witness *witness, int64_t expected)
{
    const struct tensor_path *first = NULL;
    for (size_t i = 0; i < section->weights.count; i++) {
        const struct tensor_path *entry = &section->weights.items[i];
        if (!is_witness(witness, section->settings, *entry))
            continue;
        if (agrees(witness, section->settings, expected,
                   logical_extent(entry->tensor, witness->axis)))
            return NULL;
        if (!first && !is_excused(section, witness, expected, entry->tensor))
            first = entry;
    }
    return first;
}

bool check_shapes(const struct section_check *check, struct error *error)
{
    const struct section *section = check->section;
    bool is_reported[SIZE_COUNT] = {0};
    for (const struct witness *witness = witnesses; witness < witnesses + COUNT_OF(witnesses);
         witness++) {
        struct stated_size stated = stated_size(section->settings, witness->size);
        int64_t head = witness->is_per_head ? size_of_head(section, witness->size) : 1;
        if (!stated.value || !head || head > INT16_MAX || is_reported[witness->size])
            continue;
        const struct tensor_path *entry = find_contradiction(section, witness, stated.value * head);
        is_reported[witness->size] = entry;
        if (entry && !report(check, stated, entry, head, error))
            return false;
    }
    return true;
}
