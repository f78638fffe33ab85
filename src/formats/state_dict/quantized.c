#include "formats/state_dict/quantized.h"

#include "formats/state_dict/scales.h"
#include "model/json.h"
#include "model/names/natural.h"

/* A tensor whose key has the one ending tells of a weight whose key has the other instead. */
static const struct witness {
    const char *ending;
    const char *weight_ending;
    const char *scheme;   /* that smfs does not decode; NULL if the tensor holds plain factors */
    bool hides_in_floats; /* the packed bytes may be typed as wide floats */
} witnesses[] = {
    {"weight.absmax", "weight", "bitsandbytes", .hides_in_floats = true},
    {"SCB", "weight", "bitsandbytes"},
    {"scales", "qweight", "GPTQ or AWQ"},
    {"scales", "blocks", "MXFP4"},
    {"weight_scales", "weight", "EETQ"},
    {"scales", "weight", "MLX"},
    {"scales", "codes", "AQLM"},
    {"q_scale", "q_weight", "ExLlamaV2"},
    {"scale", "W_q", "HQQ"},
    {"weight._scale", "weight._data", "Quanto"},
    {"weight_scale", "weight_packed", "compressed-tensors"},
    {"weight_g_idx", "weight", "compressed-tensors"},
    {"weight_global_scale", "weight", "compressed-tensors"},
    {"weight_scale_2", "weight", "ModelOpt"},
    {"input_quantizer._pre_quant_scale", "weight", "ModelOpt"},
    {"pre_quant_scale", "weight", "ModelOpt"},
    {"_scale_inv", ""},
    {"_scale", ""},
    {"qscale_weight", "weight"},
    {"scale_weight", "weight"},
    {"scale", "weight"},
};

/* The last parts of other keys that a quantizer adds. */
static const char *const extras[] = {"activation_scale",
                                     "biases",
                                     "bitsandbytes__fp4",
                                     "bitsandbytes__nf4",
                                     "comfy_quant",
                                     "g_idx",
                                     "input_global_scale",
                                     "input_scale",
                                     "input_scale_ub",
                                     "input_zero_point",
                                     "k_scale",
                                     "kv_scale",
                                     "nested_absmax",
                                     "nested_quant_map",
                                     "output_scale",
                                     "q_scale",
                                     "qscale_act",
                                     "quant_map",
                                     "qzeros",
                                     "scale_input",
                                     "scaled_fp8",
                                     "v_scale",
                                     "weight_format",
                                     "weight_shape",
                                     "weight_zero_point",
                                     NULL};

struct search {
    struct quantized_weights *found;
    struct model *model;
    struct tensor *tensors;
    json_t *settings;
    struct buffer key;
};

static void search_free(struct search *search)
{
    buffer_free(&search->key);
}

/* The tensor whose key is the stem and the ending, or NULL. */
static struct tensor *find_sibling(struct search *search, struct span stem, const char *ending)
{
    search->key.size = 0;
    buffer_add_span(&search->key, stem);
    buffer_add_text(&search->key, ending);
    const struct tensor *tensor = tensor_find(&search->model->tensors, buffer_span(&search->key));
    return tensor ? &search->tensors[tensor_number(tensor)] : NULL;
}

/* Whether its elements could be codes: integers, or floats of at most a byte. */
static bool may_be_coded(const struct tensor *tensor)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    bool is_integer = dtype->kind == KIND_SIGNED || dtype->kind == KIND_UNSIGNED;
    if (tensor->shape.rank < 2)
        return false;
    return is_integer ? dtype->size <= sizeof(int32_t)
                      : dtype->kind == KIND_FLOAT && dtype->size == 1;
}

/* As PyTorch's own quantized tensors do. A scale beside one is that of the layer's output. */
static bool has_own_scales(const struct tensor *tensor)
{
    return (tensor->quantization && !tensor->quantization->scale_tensor) ||
           tensor->undecoded == UNDECODED_SCALES_UNREAD;
}

static void mark_packed(struct search *search, struct tensor *weight, const char *scheme)
{
    struct quantized_weights *found = search->found;
    if (!found->scheme.size)
        found->scheme = json_text(search->settings, "quant_method");
    if (!found->scheme.size && scheme)
        found->scheme = span_of(scheme);
    weight->quantization = NULL;
    weight->undecoded = UNDECODED_SCALES_BESIDE;
}

/* Integers beside a scale may be packed, reordered or meant to be divided, unless the config says.
 */
static bool is_plainly_scaled(const struct search *search, const struct tensor *weight)
{
    if (tensor_dtype(weight)->kind == KIND_FLOAT)
        return true;
    return weight->dtype == DTYPE_INT8 &&
           span_is(json_text(search->settings, "format"), "int-quantized");
}

static bool apply_scales(struct search *search, struct tensor *weight, const struct tensor *scales,
                         struct error *error)
{
    if (weight->undecoded)
        return true;
    struct quantization layout = {.scale_tensor = scales,
                                  .zero_point_tensor =
                                      find_sibling(search, weight->key, "_zero_point")};
    if (weight->quantization || !is_plainly_scaled(search, weight) ||
        !lay_out_scales(&layout, weight->shape, search->settings)) {
        mark_packed(search, weight, NULL);
        return true;
    }
    struct quantization *kept = ARENA_NEW(&search->model->arena, struct quantization, 1, error);
    if (kept)
        *kept = layout;
    weight->quantization = kept;
    return kept;
}

static bool mark_scales(struct search *search, const struct tensor *tensor, struct error *error)
{
    struct quantized_weights *found = search->found;
    if (!found->holds_scales)
        found->holds_scales =
            ARENA_NEW(&search->model->arena, bool, search->model->tensors.count, error);
    if (found->holds_scales)
        found->holds_scales[tensor_number(tensor)] = true;
    return found->holds_scales;
}

static bool is_extra(struct span key)
{
    return span_among(span_after_last(key, '.'), extras) ||
           span_ends_with(key, "_activation_scale");
}

static bool is_named_as_scale(struct span key)
{
    return span_contains(span_from(key, scope_prefix(key).size), "scale");
}

/* A scale of no known kind leaves the float8 weights of its module in doubt. */
static bool doubt_neighbours(struct search *search, const struct tensor *scale, struct error *error)
{
    const struct tensor_set *set = &search->model->tensors;
    struct span module = scope_prefix(scale->key);
    size_t first = span_lower_bound(module, set->tensors, set->count, sizeof *set->tensors);
    for (size_t i = first; i < MIN(set->count, first + MOST_IN_MODULE); i++) {
        struct tensor *other = &search->tensors[i];
        if (!span_has_prefix(other->key, module))
            break;
        bool is_float8 = may_be_coded(other) && tensor_dtype(other)->kind == KIND_FLOAT;
        if (!is_float8 || !span_equal(scope_prefix(other->key), module) ||
            is_named_as_scale(other->key))
            continue;
        mark_packed(search, other, NULL);
        if (!mark_scales(search, scale, error))
            return false;
    }
    return true;
}

static bool hear(struct search *search, const struct tensor *tensor, struct error *error)
{
    for (const struct witness *witness = witnesses; witness < witnesses + COUNT_OF(witnesses);
         witness++) {
        struct span stem = tensor->key;
        if (!span_strip_suffix(&stem, witness->ending))
            continue;
        struct tensor *weight = find_sibling(search, stem, witness->weight_ending);
        if (!weight || has_own_scales(weight) ||
            !(may_be_coded(weight) || witness->hides_in_floats))
            continue;
        if (witness->scheme)
            mark_packed(search, weight, witness->scheme);
        else if (!apply_scales(search, weight, tensor, error))
            return false;
        return mark_scales(search, tensor, error);
    }
    return !is_named_as_scale(tensor->key) || is_extra(tensor->key) ||
           doubt_neighbours(search, tensor, error);
}

/* Spares most tensors the tables. */
static bool is_plain_weight(struct span key)
{
    return span_ends_with(key, ".weight") || span_ends_with(key, ".bias");
}

/* Under a config that speaks of quantization, codes without known scales are still no weights. */
static bool account_for_rest(struct search *search, struct error *error)
{
    struct quantized_weights *found = search->found;
    for (size_t i = 0; i < search->model->tensors.count; i++) {
        struct tensor *tensor = &search->tensors[i];
        if (found->holds_scales && found->holds_scales[i])
            continue;
        if (!is_plain_weight(tensor->key) && is_extra(tensor->key)) {
            if (!mark_scales(search, tensor, error))
                return false;
            continue;
        }
        if (search->settings && !tensor_is_quantized(tensor) && may_be_coded(tensor))
            mark_packed(search, tensor, NULL);
        found->scaled += tensor->quantization != NULL;
        found->packed += tensor->undecoded != UNDECODED_NO;
    }
    return true;
}

bool find_quantized(struct quantized_weights *found, struct model *model, struct tensor *tensors,
                    json_t *settings, struct error *error)
{
    AUTO(search_free)
    struct search search = {
        .found = found, .model = model, .tensors = tensors, .settings = settings};
    for (size_t i = 0; i < model->tensors.count; i++)
        if (!is_plain_weight(tensors[i].key) && !hear(&search, &tensors[i], error))
            return false;
    if (!buffer_ok(&search.key, error))
        return false;
    return (!found->holds_scales && !settings) || account_for_rest(&search, error);
}

void label_scales(const struct quantized_weights *found, size_t count, struct tensor_label *labels)
{
    for (size_t i = 0; found->holds_scales && i < count; i++) {
        if (found->holds_scales[i]) {
            labels[i].role = ROLE_OTHER;
            labels[i].holds_scales = true;
        }
    }
}

void describe_quantized(const struct quantized_weights *found, fact_visitor *visit, void *context)
{
    AUTO(buffer_free) struct buffer text = {0};
    if (found->scaled)
        buffer_printf(&text, "%zu weight%s with scales%s", found->scaled, plural(found->scaled),
                      found->packed ? "; " : "");
    if (found->packed) {
        buffer_printf(&text, "%zu weight%s packed", found->packed, plural(found->packed));
        buffer_add_text(&text, found->scheme.size ? " by " : "");
        buffer_add_span(&text, found->scheme);
        buffer_add_text(&text, ", which smfs shows as stored and does not decode");
    }
    if (text.size)
        visit(context, "Quantized", buffer_span(&text));
}
