#include "formats/tensorflow/checkpoint/roles.h"
#include "formats/tensorflow/piece_storage.h"
#include "model/names/likeness.h"
#include "model/words.h"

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
        return span_has_part(path, '/', SPAN("_trainable_variables")) ? ROLE_WEIGHT
                                                                      : ROLE_OPTIMIZER;
    if (path_has_word(span_parent(path), WORD_METRICS) || is_bookkeeping(path, tensor) ||
        is_bookkeeping(name, tensor))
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
        return role_by_words(path, tensor);
    /* Keras counts words in these while it makes a vocabulary, and then empties them. */
    if (span_has_part(path, '/', SPAN("token_counts")) ||
        span_has_part(path, '/', SPAN("token_document_counts")))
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
