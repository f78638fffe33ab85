#include "formats/hub/check/shapes.h"

#include "base/escape.h"

#define QUERIES WORDS("q_proj.weight", "query.weight", "SelfAttention.q.weight")
#define KEYS WORDS("k_proj.weight")
#define NORMS                                                                                      \
    WORDS("input_layernorm.weight", "ln_1.weight", "output.LayerNorm.weight", "norm1.weight",      \
          "layer_norm1.weight", "final_layer_norm.weight", "layernorm_before.weight",              \
          "post_attention_layernorm.weight", "sa_layer_norm.weight", "norm_f.weight")
#define WIDENINGS                                                                                  \
    WORDS("mlp.up_proj.weight", "mlp.gate_up_proj.weight", "fc1.weight",                           \
          "intermediate.dense.weight", "wi.weight", "wi_0.weight", "dense_h_to_4h.weight")

/* Where a size shows, and what else a sound model may have there. */
static const struct witness {
    const char *const *endings;
    enum model_size size;
    int axis;
    int rank;
    int spare_rows;    /* for padding, or for tokens that are read and never written */
    bool is_per_head;  /* the extent is the size times that of a head */
    bool may_be_gated; /* a gate of the same size may lie in the same tensor */
} witnesses[] = {
    {token_tables, SIZE_VOCABULARY, .rank = 2},
    {WORDS("lm_head.weight", "embed_out.weight"), SIZE_VOCABULARY, .rank = 2},
    {NORMS, SIZE_HIDDEN, .rank = 1},
    {WIDENINGS, SIZE_FEED_FORWARD, .rank = 2, .may_be_gated = true},
    {WIDENINGS, SIZE_DECODER_FEED_FORWARD, .rank = 2, .may_be_gated = true},
    {QUERIES, SIZE_HEADS, .rank = 2, .is_per_head = true, .may_be_gated = true},
    {KEYS, SIZE_KEY_HEADS, .rank = 2, .is_per_head = true},
    {WORDS("gate.weight", "router.weight"), SIZE_EXPERTS, .rank = 2},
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

static int64_t shown_extent(const struct witness *witness, const json_t *settings,
                            struct tensor_path entry)
{
    if (entry.tensor->shape.rank != witness->rank || !ends_in_any(entry.path, witness->endings) ||
        !size_covers(settings, witness->size, entry.path))
        return 0;
    return logical_extent(entry.tensor, witness->axis);
}

/* A config leaves out a size that is its class's default, so the queries may have to tell. */
static int64_t size_of_head(const struct section *section, enum model_size size)
{
    int64_t stated = stated_size(section->settings, SIZE_HEAD).value;
    int64_t heads = stated_size(section->settings, SIZE_HEADS).value;
    if (stated || !heads || size == SIZE_HEADS)
        return stated;
    for (size_t i = 0; i < section->weights.count; i++)
        if (ends_in_any(section->weights.items[i].path, QUERIES))
            return logical_extent(section->weights.items[i].tensor, 0) / heads;
    return 0;
}

static bool agrees(const struct witness *witness, int64_t expected, int64_t extent)
{
    return (extent >= expected && extent <= expected + witness->spare_rows) ||
           (witness->may_be_gated && extent / 2 == expected);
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
        int64_t extent = shown_extent(witness, section->settings, *entry);
        if (agrees(witness, expected, extent))
            return NULL;
        if (extent && !first)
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
        if (!stated.value || !head || head > INT32_MAX || is_reported[witness->size])
            continue;
        const struct tensor_path *entry = find_contradiction(section, witness, stated.value * head);
        is_reported[witness->size] = entry;
        if (entry && !report(check, stated, entry, head, error))
            return false;
    }
    return true;
}
