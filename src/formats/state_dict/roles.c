#include "formats/state_dict/roles.h"

/* What the optimizers of PyTorch and of BERT's code call their slots. */
static const char *const slot_names[] = {
    "acc_delta", "adam_m",         "adam_v",          "exp_avg",    "exp_avg_sq",
    "exp_inf",   "max_exp_avg_sq", "momentum_buffer", "square_avg", NULL};

static const char *const counter_names[] = {
    "epoch",       "epochs",       "global_step", "iteration", "iterations", "num_batches_tracked",
    "num_updates", "save_counter", "step",        "steps",     NULL};

/* Keras 3 keeps a model's weights under its optimizer, and exports by key show them there. */
static bool is_in_optimizer(struct span key)
{
    struct span outermost = span_before(span_before(key, '/'), '.');
    return (span_among(outermost, WORDS("optimizer", "optimizers", "opt_state")) &&
            outermost.size < key.size && !span_contains(key, "/_trainable_variables/")) ||
           span_contains(key, "/.OPTIMIZER_SLOT/");
}

static enum role role_by_key(const struct tensor *tensor)
{
    struct span word = span_after_last(span_after_last(tensor->key, '/'), '.');
    enum dtype_kind kind = tensor_dtype(tensor)->kind;
    if (span_among(word, slot_names) || is_in_optimizer(tensor->key))
        return ROLE_OPTIMIZER;
    if (tensor->elements == 1 && span_among(word, counter_names))
        return ROLE_OTHER;
    /* Transformers saved these ranges as buffers for years. */
    bool is_range =
        kind == KIND_SIGNED && span_among(word, WORDS("position_ids", "token_type_ids"));
    return is_range ? ROLE_OTHER : ROLE_WEIGHT;
}

static bool is_counter(const struct tensor *tensor)
{
    return tensor && !tensor->shape.rank && tensor_dtype(tensor)->kind == KIND_SIGNED;
}

/* Chainer gives an optimizer a file of its own, with a count `t` of its steps and of each weight's.
 */
static bool is_chainer_optimizer(const struct tensor_set *set)
{
    if (!is_counter(tensor_find(set, SPAN("t"))) || !is_counter(tensor_find(set, SPAN("epoch"))))
        return false;
    for (size_t i = 0; i < set->count; i++)
        if (span_ends_with(set->tensors[i].key, "/t") && is_counter(&set->tensors[i]))
            return true;
    return false;
}

bool label_by_key(const struct model *model, const struct tensor_set *set,
                  struct tensor_label *labels, struct arena *arena, struct error *error)
{
    bool is_optimizer = is_chainer_optimizer(set);
    for (size_t i = 0; i < set->count; i++)
        labels[i].role = is_optimizer ? ROLE_OPTIMIZER : role_by_key(&set->tensors[i]);
    return true;
}
