#include "model/words.h"

#include <ctype.h>

#define LONGEST_WORD 32

static const char *const *const words[WORD_COUNT] = {
    [WORD_OPTIMIZER_CLASS] =
        WORDS("AdaMax", "Adadelta", "Adafactor", "Adagrad", "AdagradDA", "Adam", "AdamW",
              "AdamWeightDecay", "AdamWeightDecayOptimizer", "Adamax", "Ftrl", "LAMB",
              "LARSOptimizer", "LazyAdam", "Lion", "Momentum", "MomentumW", "Nadam",
              "ProximalAdagrad", "RMSProp", "RMSprop", "SGD"),
    [WORD_OPTIMIZER_OBJECT] =
        WORDS("SGD", "adadelta", "adafactor", "adagrad", "adam", "adamax", "adamw", "ftrl", "lamb",
              "lion", "nadam", "rm_sprop", "rmsprop", "sgd"),
    [WORD_OPTIMIZER] = WORDS("opt_state", "optimizer", "optimizers"),
    [WORD_OPTIMIZER_PREFIX] = WORDS("optim", "optimizer", "optimizers"),
    [WORD_SLOT] = WORDS("acc_delta", "adam_m", "adam_v", "beta1_power", "beta2_power", "exp_avg",
                        "exp_avg_sq", "exp_inf", "max_exp_avg_sq", "momentum_buffer", "square_avg"),
    [WORD_SLOT_SCOPE] = WORDS("accumulated_delta_var", "accumulated_grad", "accumulator", "average",
                              "average_gradient", "c", "linear", "m", "momentum", "r", "u", "v",
                              "velocity", "vhat"),
    [WORD_COUNTER] =
        WORDS("_predict_counter", "_test_counter", "_train_counter", "ckpt_saved_batch",
              "ckpt_saved_epoch", "epoch", "epochs", "global_step", "iteration", "iterations",
              "num_batches_tracked", "num_updates", "save_counter", "step", "steps", "train_step"),
    [WORD_SEED] = WORDS("StateVar", "_state_var", "rng_state", "seed_generator_state"),
    [WORD_RUNNING_SUM] = WORDS("count", "total"),
    [WORD_TALLY] = WORDS("false_negatives", "false_positives", "true_negatives", "true_positives"),
    [WORD_RANGE] = WORDS("position_ids", "token_type_ids"),
    [WORD_METRICS] = WORDS("_compile_metrics", "_loss_tracker", "_metrics", "metrics"),
    [WORD_RECORDS] = WORDS("callbacks", "hparams", "hyper_parameters", "loops", "losses",
                           "metric_tracker", "metrics"),
    [WORD_MEASURE] = WORDS("acc", "acc1", "accuracy", "loss", "losses", "prec1"),

    [WORD_KERNEL] = WORDS("kernel", "pointwise_kernel", "pointwise_weights", "weights"),
    [WORD_DEPTHWISE_KERNEL] = WORDS("depthwise_kernel", "depthwise_weights"),
    [WORD_WEIGHT] = WORDS("weight"),
    [WORD_TABLE] = WORDS("embedding", "embedding_weights", "embeddings", "position_embeddings",
                         "token_type_embeddings", "word_embeddings"),
    [WORD_RECURRENT_KERNEL] = WORDS("recurrent_kernel"),
    [WORD_BIAS] = WORDS("bias", "biases"),
    [WORD_SCALE] = WORDS("gamma", "scale"),
    [WORD_SHIFT] = WORDS("beta", "offset"),
    [WORD_MEAN] = WORDS("mean", "moving_mean", "running_mean"),
    /* Keras 1 keeps the variance as "running_std". */
    [WORD_VARIANCE] =
        WORDS("moving_var", "moving_variance", "running_std", "running_var", "var", "variance"),
    [WORD_LENGTH] = WORDS("original0", "weight_g"),
    [WORD_SINGULAR_VECTOR] = WORDS("sn_u", "vector_u"),
    [WORD_PARAMETER] = WORDS("alpha", "gain", "gate", "logit_bias", "logit_scale", "temperature"),
    [WORD_DENSE_MODULE] =
        WORDS("attn_k", "attn_output", "attn_q", "attn_v", "ffn_down", "ffn_down_shexp", "ffn_gate",
              "ffn_gate_inp", "ffn_gate_shexp", "ffn_up", "ffn_up_shexp", "output"),

    [WORD_DENSE] =
        WORDS("classifier", "dense", "fc", "head", "key", "linear", "logits", "mlp", "out", "proj",
              "projection", "qkv", "query", "value", "wi", "wk", "wo", "wq", "wv"),
    [WORD_CONV] = WORDS("conv", "convolution", "pointwise", "pwconv"),
    [WORD_DEPTHWISE] = WORDS("depthwise", "dw", "dwconv"),
    [WORD_TRANSPOSED] =
        WORDS("convt", "convtranspose", "deconv", "tconv", "transpose", "transposed"),
    [WORD_EMBEDDING] = WORDS("emb", "embd", "embed", "embedding", "embeddings", "wpe", "wte"),
    [WORD_BATCH_NORM] = WORDS("batch", "batchnorm", "bn"),
    [WORD_NORM] = WORDS("gn", "groupnorm", "layernorm", "ln", "norm", "normalization", "rmsnorm"),
    [WORD_LSTM] = WORDS("lstm"),
    [WORD_GRU] = WORDS("gru"),
    [WORD_RNN] = WORDS("rnn"),
    [WORD_FORWARD] = WORDS("forward", "fw", "fwd"),
    [WORD_BACKWARD] = WORDS("backward", "bw", "bwd", "reverse"),
    [WORD_QUERY] = WORDS("q", "query", "wq"),
    [WORD_KEY] = WORDS("k", "key", "wk"),
    [WORD_VALUE] = WORDS("v", "value", "wv"),
    [WORD_GATE] = WORDS("gate"),
    [WORD_UP] = WORDS("up"),
    [WORD_FUSED] = WORDS("kv", "qkv", "wqkv"),
    [WORD_HEAD] = WORDS("decoder", "head", "logits", "out", "output", "unembed"),
    [WORD_POSITION] = WORDS("pos", "position", "positional", "positions", "wpe"),
    [WORD_UPSAMPLING] =
        WORDS("up", "upconv", "ups", "upsample", "upsampler", "upsampling", "upscale"),
    [WORD_TRAINING_COUNT] = WORDS("count", "step"),
    [WORD_QUANTIZER] = WORDS("quant", "quantize"),
    [WORD_LIMIT] = WORDS("max", "min"),
    [WORD_AVERAGED] = WORDS("ema", "swa"),
    [WORD_TOWER] = WORDS("audio", "decoder", "encoder", "mtp", "projector", "vision", "visual"),
};

bool word_is(struct span part, enum meaning meaning)
{
    return span_among(span_without_counter(part), words[meaning]);
}

bool path_has_word(struct span path, enum meaning meaning)
{
    struct span part;
    for (size_t at = 0; span_next_part(path, '/', &at, &part);)
        if (word_is(part, meaning))
            return true;
    return false;
}

/* A word ends before anything but a letter, and before a capital that follows a small letter. */
static struct span first_word(struct span text)
{
    size_t size = 0;
    while (size < text.size && isalpha((uint8_t)text.data[size]) &&
           !(size && isupper((uint8_t)text.data[size]) && islower((uint8_t)text.data[size - 1])))
        size++;
    return span_head(text, size);
}

bool part_has_word(struct span part, enum meaning meaning)
{
    while (part.size) {
        struct span word = first_word(part);
        char lower[LONGEST_WORD + 1] = "";
        for (size_t i = 0; i < MIN(word.size, LONGEST_WORD); i++)
            lower[i] = (char)tolower((uint8_t)word.data[i]);
        if (word.size && span_among(span_of(lower), words[meaning]))
            return true;
        part = span_from(part, MAX(word.size, 1));
    }
    return false;
}

static struct span after_scope(struct span name)
{
    return span_after_last(span_after_last(name, '/'), '.');
}

struct span last_part(struct span name)
{
    span_strip_suffix(&name, ":0");
    return after_scope(name);
}

struct span scope_of(struct span name)
{
    size_t own = after_scope(name).size;
    return span_head(name, own < name.size ? name.size - own - 1 : 0);
}

enum use_kind kind_of_word(struct span part)
{
    static const struct {
        enum meaning meaning;
        enum use_kind kind;
    } kinds[] = {
        {WORD_KERNEL, USE_KERNEL},     {WORD_DEPTHWISE_KERNEL, USE_KERNEL},
        {WORD_TABLE, USE_TABLE},       {WORD_RECURRENT_KERNEL, USE_RECURRENT_KERNEL},
        {WORD_BIAS, USE_BIAS},         {WORD_SCALE, USE_SCALE},
        {WORD_SHIFT, USE_SHIFT},       {WORD_MEAN, USE_MEAN},
        {WORD_VARIANCE, USE_VARIANCE},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (word_is(part, kinds[i].meaning))
            return kinds[i].kind;
    return USE_UNKNOWN;
}

bool is_bookkeeping(struct span name, const struct tensor *tensor)
{
    struct span part = last_part(name);
    enum dtype_kind kind = tensor_dtype(tensor)->kind;
    if (tensor->elements == 1 && word_is(part, WORD_COUNTER))
        return true;
    if (kind == KIND_SIGNED || kind == KIND_UNSIGNED)
        return word_is(part, WORD_SEED) || word_is(part, WORD_RANGE);
    /* Only a float: the count of a Normalization layer is an integer, and a weight. */
    if (tensor->shape.rank == 0)
        return word_is(part, WORD_RUNNING_SUM);
    return tensor->shape.rank == 1 && word_is(part, WORD_TALLY);
}

static bool has_capital(struct span name)
{
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] >= 'A' && name.data[i] <= 'Z')
            return true;
    return false;
}

/* People also give a layer or a scope such a name: "Momentum/kernel". But a single number such as
 * "Ftrl/beta" is a setting. */
static bool names_optimizer_class(struct span name, const struct tensor *tensor)
{
    struct span own = last_part(name);
    bool is_setting = !tensor->shape.rank && (word_is(own, WORD_SCALE) || word_is(own, WORD_SHIFT));
    bool ends_as_weight = !is_setting && (kind_of_word(own) || word_is(own, WORD_WEIGHT));
    return path_has_word(name, WORD_OPTIMIZER_CLASS) &&
           (!ends_as_weight || path_has_word(name, WORD_SLOT_SCOPE));
}

/* Keras 3 keeps a model's weights under its optimizer, and exports by key show them there. */
static bool is_optimizer_state(struct span name, const struct tensor *tensor)
{
    struct span outermost = span_before(span_before(name, '/'), '.');
    if (word_is(last_part(name), WORD_SLOT))
        return true;
    if (outermost.size < name.size && word_is(outermost, WORD_OPTIMIZER))
        return !span_contains(name, "/_trainable_variables/");
    /* Most names have no capital, which spares them the longest list. */
    return has_capital(name) &&
           (names_optimizer_class(name, tensor) || span_contains(name, "/.OPTIMIZER_SLOT/"));
}

enum role role_by_words(struct span name, const struct tensor *tensor)
{
    if (is_optimizer_state(name, tensor))
        return ROLE_OPTIMIZER;
    return is_bookkeeping(name, tensor) ? ROLE_OTHER : ROLE_WEIGHT;
}
