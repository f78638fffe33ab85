#include "formats/tensorflow/checkpoint/roles.h"
#include "formats/tensorflow/piece_storage.h"
#include "model/likeness.h"

/* What TF1 optimizers call their slots, and Keras optimizers their scope. */
static const char *const optimizer_names[] = {"AdaMax",
                                              "Adadelta",
                                              "Adafactor",
                                              "Adagrad",
                                              "AdagradDA",
                                              "Adam",
                                              "AdamW",
                                              "AdamWeightDecay",
                                              "AdamWeightDecayOptimizer",
                                              "Adamax",
                                              "Ftrl",
                                              "LAMB",
                                              "LARSOptimizer",
                                              "LazyAdam",
                                              "Lion",
                                              "Momentum",
                                              "MomentumW",
                                              "Nadam",
                                              "ProximalAdagrad",
                                              "RMSProp",
                                              "RMSprop",
                                              "SGD",
                                              NULL};

static struct span last_word(struct span path)
{
    return span_without_counter(span_after_last(path, '/'));
}

static bool has_word(struct span path, const char *const *words)
{
    struct span part;
    for (size_t at = 0; span_next_part(path, '/', &at, &part);)
        if (span_among(span_without_counter(part), words))
            return true;
    return false;
}

static bool is_integer(const struct tensor *tensor)
{
    enum dtype_kind kind = tensor_dtype(tensor)->kind;
    return kind == KIND_SIGNED || kind == KIND_UNSIGNED;
}

/* Step counters, seeds and metrics, by the last word of a key or a name. */
static bool is_bookkeeping(const struct tensor *tensor, struct span word)
{
    if (is_integer(tensor) &&
        span_among(word, WORDS("seed_generator_state", "StateVar", "_state_var", "rng_state")))
        return true;
    if (tensor->elements == 1 &&
        span_among(word,
                   WORDS("save_counter", "global_step", "step", "steps", "train_step", "epoch",
                         "epochs", "iteration", "iterations", "_train_counter", "_test_counter",
                         "_predict_counter", "ckpt_saved_epoch", "ckpt_saved_batch")))
        return true;
    /* A normalization layer's count is an integer, and a weight. */
    if (tensor->shape.rank == 0 && !is_integer(tensor) && span_among(word, WORDS("total", "count")))
        return true;
    return tensor->shape.rank == 1 && span_among(word, WORDS("true_positives", "true_negatives",
                                                             "false_positives", "false_negatives"));
}

static enum role role_by_name(const struct tensor *tensor)
{
    struct span key = tensor->key;
    struct span word = last_word(key);
    /* Most keys end in a word like "kernel" and have no capital, so this spares them the lists. */
    bool has_capital = false;
    for (size_t i = 0; i < key.size; i++)
        has_capital |= key.data[i] >= 'A' && key.data[i] <= 'Z';
    if ((has_capital && has_word(key, optimizer_names)) ||
        span_among(word, WORDS("adam_m", "adam_v", "beta1_power", "beta2_power")))
        return ROLE_OPTIMIZER;
    return is_bookkeeping(tensor, word) ? ROLE_OTHER : ROLE_WEIGHT;
}

static bool has_variable(const struct tensor_set *set, struct span owner, const char *name,
                         struct buffer *key)
{
    key->size = 0;
    buffer_add_span(key, owner);
    buffer_printf(key, "/%s" VARIABLE_SUFFIX, name);
    return tensor_find(set, buffer_span(key));
}

/* An optimizer may be kept under any name. It shows by owning slots, or a step count and a rate. */
static bool find_optimizers(const struct tensor_set *set, struct buffer *owners,
                            struct error *error)
{
    AUTO(buffer_free) struct buffer key = {0};
    struct span previous = SPAN("");
    for (size_t i = 0; i < set->count; i++) {
        struct span path = set->tensors[i].key;
        if (!span_strip_suffix(&path, VARIABLE_SUFFIX))
            continue;
        struct span owner = span_parent(path);
        const char *slot = memmem(owner.data, owner.size, SLOT_MARKER, strlen(SLOT_MARKER));
        if (slot)
            owner = span_from(owner, (size_t)(slot - owner.data) + strlen(SLOT_MARKER));
        else if (!span_among(span_after_last(path, '/'),
                             WORDS("iter", "iterations", "_iterations")) ||
                 !(has_variable(set, owner, "decay", &key) ||
                   has_variable(set, owner, "_learning_rate", &key) ||
                   has_variable(set, owner, "_current_learning_rate", &key) ||
                   has_variable(set, owner, "_variables/1", &key)))
            continue;
        if (!span_equal(owner, previous))
            BUFFER_PUSH(owners, owner);
        previous = owner;
    }
    sort_items(owners->data, BUFFER_COUNT(owners, struct span), sizeof(struct span), span_order);
    return buffer_ok(owners, error) && buffer_ok(&key, error);
}

static bool lies_in_optimizer(struct span path, const struct buffer *owners)
{
    struct span part;
    struct span parent = span_parent(path);
    for (size_t at = 0; span_next_part(parent, '/', &at, &part);)
        if (span_ends_with(span_without_counter(part), "optimizer") ||
            span_search(span_head(parent, at - 1), owners->data, BUFFER_COUNT(owners, struct span),
                        sizeof(struct span)))
            return true;
    return false;
}

static enum role role_by_object_path(const struct tensor *tensor, struct span path,
                                     struct span name, const struct buffer *optimizers)
{
    if (span_contains(path, SLOT_MARKER))
        return ROLE_OPTIMIZER;
    /* Keras 3 reaches the weights themselves through the optimizer. */
    if (lies_in_optimizer(path, optimizers))
        return has_word(path, WORDS("_trainable_variables")) ? ROLE_WEIGHT : ROLE_OPTIMIZER;
    if (has_word(span_parent(path),
                 WORDS("metrics", "_metrics", "_compile_metrics", "_loss_tracker")) ||
        is_bookkeeping(tensor, last_word(path)) || is_bookkeeping(tensor, last_word(name)))
        return ROLE_OTHER;
    return ROLE_WEIGHT;
}

static enum role role_of(const struct tensor *tensor, struct span name,
                         const struct buffer *optimizers)
{
    struct span path = tensor->key;
    if (tensor_dtype(tensor)->kind == KIND_OPAQUE || span_is(path, OBJECT_GRAPH_KEY))
        return ROLE_OTHER;
    if (span_strip_suffix(&path, VARIABLE_SUFFIX))
        return role_by_object_path(tensor, path, name, optimizers);
    if (!span_contains(path, ".ATTRIBUTES/"))
        return role_by_name(tensor);
    /* Keras counts words in these while it makes a vocabulary, and then empties them. */
    if (has_word(path, WORDS("token_counts", "token_document_counts")))
        return ROLE_OTHER;
    /* Of the attributes that are no variable, only a lookup table's contents were learned. */
    return span_ends_with(path, "-keys") || span_ends_with(path, "-values") ? ROLE_WEIGHT
                                                                            : ROLE_OTHER;
}

/* Keras 3 exports each variable twice. One that is only in the second list is no copy. */
static bool mark_copies(const struct tensor_set *set, struct tensor_label *labels,
                        struct error *error)
{
    size_t first =
        span_lower_bound(SPAN(COPIES_FOLDER), set->tensors, set->count, sizeof *set->tensors);
    size_t past = first;
    while (past < set->count && span_starts_with(set->tensors[past].key, COPIES_FOLDER))
        past++;
    if (first == past)
        return true;

    AUTO(arena_free) struct arena scratch = {0};
    struct likeness *originals = ARENA_NEW(&scratch, struct likeness, set->count, error);
    size_t count = 0;
    if (!originals)
        return false;
    for (size_t i = 0; i < set->count; i++)
        if (i < first || i >= past)
            originals[count++] = likeness_of(&set->tensors[i], labels);
    sort_items(originals, count, sizeof *originals, likeness_order);
    for (size_t i = first; i < past; i++) {
        struct likeness wanted = likeness_of(&set->tensors[i], labels);
        if (bsearch(&wanted, originals, count, sizeof *originals, likeness_order))
            labels[i].role = ROLE_COPY;
    }
    return true;
}

bool assign_roles(const struct tensor_set *set, struct tensor_label *labels, struct error *error)
{
    AUTO(buffer_free) struct buffer optimizers = {0};
    if (!find_optimizers(set, &optimizers, error))
        return false;
    for (size_t i = 0; i < set->count; i++) {
        labels[i].role = role_of(&set->tensors[i], labels[i].name, &optimizers);
        labels[i].holds_names = span_is(set->tensors[i].key, OBJECT_GRAPH_KEY);
    }
    return mark_copies(set, labels, error);
}
