#include "formats/keras/classes.h"

/* What decides whether a layer has a weight. */
enum condition {
    ALWAYS,
    IF_BIAS,
    IF_GAMMA,
    IF_BETA,
    IF_RENORM,
    IF_SCALE,
    IF_CONCAT,
    IF_REAL,
    IF_IMAGINARY,
    IF_UNTIED,
    IF_GROUPED, /* quantized in blocks, which only the number of weights shows */
};

struct slot {
    const char *name;
    enum condition condition;
    int least_rank, most_rank;
    enum condition also;
};

/* The weights of a layer, in the order in which it saves them. */
struct weight_list {
    bool starts_with_integers; /* as a quantized layer does */
    int keras_major;           /* the only version that saves them so; or 0 */
    struct slot slots[MOST_OWN_WEIGHTS];
};

struct layer_class {
    const char *name;
    const struct weight_list *lists[3]; /* the ways in which it may be saved */
    const struct sublayer *sublayers;   /* ends in one without an attribute */
};

/* clang-format off */
#define SCALAR 0, 0
#define VECTOR 1, 1
#define MATRIX 2, 2
#define KERNEL 3, 5
#define ARRAY  1, 99
#define ANY    0, 99
#define WEIGHTS(name, ...)   static const struct weight_list name = {false, 0, {__VA_ARGS__}}
#define QUANTIZED(name, ...) static const struct weight_list name = {true, 0, {__VA_ARGS__}}
#define IN_KERAS(major, name, ...) static const struct weight_list name = {false, major, {__VA_ARGS__}}
#define SUBLAYERS(...)       .sublayers = (const struct sublayer[]){__VA_ARGS__, {0}}
#define CELL(class)          SUBLAYERS({"cell", class, class})
#define CONV_CELL            SUBLAYERS({"cell", "conv_lstm_cell", "conv_lstm_cell", true})
#define WRAPPER              SUBLAYERS({"layer", .is_unnamed_in_keras2 = true})
#define PROJECTION(of, name) {of "_dense", "einsum_dense", name}
#define BIAS                 {"bias", IF_BIAS, ARRAY}

WEIGHTS(dense, {"kernel", ALWAYS, MATRIX}, {"bias", IF_BIAS, VECTOR});
WEIGHTS(einsum, {"kernel", ALWAYS, ARRAY}, BIAS);
QUANTIZED(dense_integer, {"kernel", ALWAYS, ARRAY}, BIAS, {"kernel_scale", ALWAYS, ANY},
    {"kernel_zero", IF_GROUPED, ANY}, {"g_idx", IF_GROUPED, VECTOR});
WEIGHTS(dense_float8, {"kernel", ALWAYS, ARRAY}, BIAS,
    {"inputs_scale", ALWAYS, SCALAR}, {"inputs_amax_history", ALWAYS, VECTOR},
    {"kernel_scale", ALWAYS, SCALAR}, {"kernel_amax_history", ALWAYS, VECTOR},
    {"outputs_grad_scale", ALWAYS, SCALAR}, {"outputs_grad_amax_history", ALWAYS, VECTOR});
WEIGHTS(embedding, {"embeddings", ALWAYS, MATRIX});
QUANTIZED(embedding_integer, {"embeddings", ALWAYS, MATRIX}, {"embeddings_scale", ALWAYS, ARRAY},
    {"embeddings_zero", IF_GROUPED, ARRAY}, {"g_idx", IF_GROUPED, VECTOR});
WEIGHTS(reversible, {"embeddings", ALWAYS, MATRIX}, {"reverse_embeddings", IF_UNTIED, MATRIX});
QUANTIZED(reversible_integer, {"embeddings", ALWAYS, MATRIX}, {"embeddings_scale", ALWAYS, ARRAY},
    {"embeddings_zero", IF_GROUPED, ARRAY}, {"g_idx", IF_GROUPED, VECTOR},
    {"reverse_embeddings", IF_UNTIED, MATRIX}, {"reverse_embeddings_scale", IF_UNTIED, ARRAY},
    {"reverse_embeddings_zero", IF_UNTIED, ARRAY, IF_GROUPED});
WEIGHTS(convolution, {"kernel", ALWAYS, KERNEL}, {"bias", IF_BIAS, VECTOR});
IN_KERAS(3, depthwise, {"kernel", ALWAYS, KERNEL}, {"bias", IF_BIAS, VECTOR});
IN_KERAS(2, old_depthwise, {"depthwise_kernel", ALWAYS, KERNEL}, {"bias", IF_BIAS, VECTOR});
WEIGHTS(separable, {"depthwise_kernel", ALWAYS, KERNEL}, {"pointwise_kernel", ALWAYS, KERNEL},
    {"bias", IF_BIAS, VECTOR});
WEIGHTS(recurrent, {"kernel", ALWAYS, 2, 5}, {"recurrent_kernel", ALWAYS, 2, 5}, {"bias", IF_BIAS, 1, 2});
WEIGHTS(batch_norm, {"gamma", IF_GAMMA, ARRAY}, {"beta", IF_BETA, ARRAY},
    {"moving_mean", ALWAYS, ARRAY}, {"moving_variance", ALWAYS, ARRAY}, {"moving_stddev", IF_RENORM, ARRAY},
    {"renorm_mean", IF_RENORM, ARRAY}, {"renorm_stddev", IF_RENORM, ARRAY});
WEIGHTS(layer_norm, {"gamma", IF_GAMMA, ARRAY}, {"beta", IF_BETA, ARRAY});
WEIGHTS(rms_norm, {"scale", ALWAYS, ARRAY});
WEIGHTS(spectral_norm, {WRAPPED_KERNEL, ALWAYS, ARRAY}, {"vector_u", ALWAYS, MATRIX});
WEIGHTS(normalization, {"mean", ALWAYS, ANY}, {"variance", ALWAYS, ANY}, {"count", ALWAYS, SCALAR});
WEIGHTS(discretization, {"summary", ALWAYS, MATRIX});
WEIGHTS(prelu, {"alpha", ALWAYS, ANY});
WEIGHTS(attention, {"scale", IF_SCALE, SCALAR}, {"concat_score_weight", IF_CONCAT, SCALAR});
WEIGHTS(additive_attention, {"scale", ALWAYS, VECTOR});
WEIGHTS(spectrogram, {"real_kernel", IF_REAL, KERNEL}, {"imag_kernel", IF_IMAGINARY, KERNEL});
WEIGHTS(fourier, {"kernel_scale", ALWAYS, VECTOR}, {"unscaled_kernel", ALWAYS, MATRIX}, {"bias", ALWAYS, VECTOR});

static const struct sublayer projections[] = {
    PROJECTION("query", "query"), PROJECTION("key", "key"), PROJECTION("value", "value"),
    PROJECTION("gate", "gate"), PROJECTION("output", "attention_output"), {0}};

static const struct layer_class classes[] = {
    {"additive_attention", {&additive_attention}},
    {"attention", {&attention}},
    {"batch_normalization", {&batch_norm}},
    {"bidirectional", SUBLAYERS({"forward_layer", NULL, "forward_"}, {"backward_layer", NULL, "backward_"})},
    {"conv1d", {&convolution}},
    {"conv1d_transpose", {&convolution}},
    {"conv2d", {&convolution}},
    {"conv2d_transpose", {&convolution}},
    {"conv3d", {&convolution}},
    {"conv3d_transpose", {&convolution}},
    {"conv_lstm1d", CONV_CELL},
    {"conv_lstm2d", CONV_CELL},
    {"conv_lstm3d", CONV_CELL},
    {"conv_lstm_cell", {&recurrent}},
    {"cu_dnngru", {&recurrent}},
    {"cu_dnnlstm", {&recurrent}},
    {"dense", {&dense, &dense_integer, &dense_float8}},
    {"depthwise_conv1d", {&depthwise, &old_depthwise}},
    {"depthwise_conv2d", {&depthwise, &old_depthwise}},
    {"discretization", {&discretization}},
    {"einsum_dense", {&einsum, &dense_integer, &dense_float8}},
    {"embedding", {&embedding, &embedding_integer}},
    {"group_normalization", {&layer_norm}},
    {"grouped_query_attention", .sublayers = projections},
    {"gru", CELL("gru_cell")},
    {"gru_cell", {&recurrent}},
    {"layer_normalization", {&layer_norm}},
    {"locally_connected1d", {&einsum}},
    {"locally_connected2d", {&einsum}},
    {"lstm", CELL("lstm_cell")},
    {"lstm_cell", {&recurrent}},
    {"multi_head_attention", .sublayers = projections},
    {"normalization", {&normalization}},
    {"p_re_lu", {&prelu}},
    {"random_fourier_features", {&fourier}},
    {"reversible_embedding", {&reversible, &reversible_integer}},
    {"rms_normalization", {&rms_norm}},
    {"rnn", SUBLAYERS({"cell"})},
    {"separable_conv1d", {&separable}},
    {"separable_conv2d", {&separable}},
    {"simple_rnn", CELL("simple_rnn_cell")},
    {"simple_rnn_cell", {&recurrent}},
    {"spectral_normalization", {&spectral_norm}, WRAPPER},
    {"stft_spectrogram", {&spectrogram}},
    {"sync_batch_normalization", {&batch_norm}},
    {"time_distributed", WRAPPER},
};
/* clang-format on */

const struct layer_class *class_named(struct span snake_name)
{
    for (size_t i = 0; snake_name.size && i < COUNT_OF(classes); i++)
        if (*snake_name.data == *classes[i].name && span_is(snake_name, classes[i].name))
            return &classes[i];
    return NULL;
}

bool class_is_simple(const struct layer_class *class)
{
    return class && !class->sublayers;
}

/* Keras 2 has "_query_dense" where Keras 3 has "query_dense". */
const struct sublayer *class_sublayer(const struct layer_class *class, struct span attribute)
{
    attribute = span_from(attribute, span_starts_with(attribute, "_"));
    for (const struct sublayer *found = class->sublayers; found && found->attribute; found++)
        if (span_is(attribute, found->attribute))
            return found;
    return NULL;
}

const struct layer_class *class_of_part(struct span attribute, struct span name)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        const struct sublayer *part = class_sublayer(&classes[i], attribute);
        bool is_keras2 =
            !name.size && span_starts_with(attribute, "_") && span_ends_with(attribute, "_dense");
        if (part && part->class_name && (is_keras2 || span_is(name, part->name)))
            return class_named(span_of(part->class_name));
    }
    return NULL;
}

/* A bit for each condition: those that the settings decide, and how. */
struct conditions {
    unsigned known;
    unsigned met;
};

static void decide(struct conditions *conditions, enum condition condition, bool is_met)
{
    conditions->known |= 1U << condition;
    conditions->met = (conditions->met & ~(1U << condition)) | (unsigned)is_met << condition;
}

static void decide_by_flag(struct conditions *conditions, enum condition condition, json_t *flag)
{
    if (json_is_boolean(flag))
        decide(conditions, condition, json_is_true(flag));
}

static struct conditions conditions_of(json_t *settings)
{
    struct conditions conditions = {1U << ALWAYS, 1U << ALWAYS};
    decide_by_flag(&conditions, IF_BIAS, json_object_get(settings, "use_bias"));
    decide_by_flag(&conditions, IF_GAMMA, json_object_get(settings, "scale"));
    decide_by_flag(&conditions, IF_BETA, json_object_get(settings, "center"));
    decide_by_flag(&conditions, IF_RENORM, json_object_get(settings, "renorm"));
    decide_by_flag(&conditions, IF_SCALE, json_object_get(settings, "use_scale"));
    if (json_is_boolean(json_object_get(settings, "tie_weights")))
        decide(&conditions, IF_UNTIED, json_is_false(json_object_get(settings, "tie_weights")));
    if (json_object_get(settings, "equation"))
        decide(&conditions, IF_BIAS, json_text(settings, "bias_axes").size);
    if (json_is_true(json_object_get(settings, "rms_scaling"))) {
        decide(&conditions, IF_GAMMA, true);
        decide(&conditions, IF_BETA, false);
    }
    if (json_text(settings, "mode").size) {
        decide(&conditions, IF_REAL, !span_is(json_text(settings, "mode"), "imag"));
        decide(&conditions, IF_IMAGINARY, !span_is(json_text(settings, "mode"), "real"));
    }
    return conditions;
}

/* Lists the names that the layer would have under those conditions, if they fit what is stored. */
static bool try_conditions(const struct weight_list *list, unsigned met,
                           const struct own_weights *weights, const char **names)
{
    size_t count = 0;
    for (const struct slot *slot = list->slots; slot->name; slot++) {
        if (!(met >> slot->condition & met >> slot->also & 1))
            continue;
        const struct tensor *tensor = weights->tensors[count];
        if (tensor &&
            (tensor->shape.rank < slot->least_rank || tensor->shape.rank > slot->most_rank))
            return false;
        names[count++] = slot->name;
    }
    return weights->may_be_more ? count >= weights->count : count == weights->count;
}

void name_own_weights(const struct layer_class *class, const struct own_weights *weights,
                      const char *names[MOST_OWN_WEIGHTS])
{
    const struct tensor *first = weights->tensors[0];
    struct conditions conditions = conditions_of(weights->settings);
    bool is_first_fit = true;
    for (size_t i = 0; i < COUNT_OF(class->lists) && class->lists[i]; i++) {
        const struct weight_list *list = class->lists[i];
        if ((first && list->starts_with_integers != (first->dtype == DTYPE_INT8)) ||
            (list->keras_major && weights->keras_major &&
             list->keras_major != weights->keras_major))
            continue;
        unsigned open = 0;
        for (const struct slot *slot = list->slots; slot->name; slot++)
            open |= (1U << slot->condition | 1U << slot->also) & ~conditions.known;
        unsigned choice = 0;
        do { /* every subset of the open conditions */
            const char *fit[MOST_OWN_WEIGHTS];
            if (try_conditions(list, conditions.met | choice, weights, fit)) {
                for (size_t n = 0; n < weights->count; n++)
                    names[n] =
                        is_first_fit || (names[n] && !strcmp(names[n], fit[n])) ? fit[n] : NULL;
                is_first_fit = false;
            }
            choice = (choice - open) & open;
        } while (choice);
    }
}
