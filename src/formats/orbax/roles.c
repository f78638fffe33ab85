#include "formats/orbax/roles.h"

#include "base/path.h"
#include "model/words.h"

/* Whether a tensor has the key SCOPE + NAME, or lies below it. */
static bool scope_has(const struct tensor_set *set, struct span scope, const char *name,
                      struct buffer *key)
{
    key->size = 0;
    buffer_add_span(key, scope);
    buffer_add_text(key, name);
    if (tensor_find(set, buffer_span(key)))
        return true;
    buffer_add_char(key, '/');
    size_t next =
        span_lower_bound(buffer_span(key), set->tensors, set->count, sizeof *set->tensors);
    return next < set->count && span_has_prefix(set->tensors[next].key, buffer_span(key));
}

/* A layer may be called mu too, but Adam and its relatives keep a count beside their moments. */
static bool is_in_moments(const struct tensor_set *set, struct span key, struct buffer *scratch)
{
    struct span part;
    for (size_t at = 0, start = 0; span_next_part(key, '/', &at, &part); start = at) {
        struct span scope = span_head(key, start);
        if (span_among(part, WORDS("count", "mu", "nu")) &&
            scope_has(set, scope, "count", scratch) &&
            (scope_has(set, scope, "mu", scratch) || scope_has(set, scope, "nu", scratch)))
            return true;
    }
    return false;
}

/* A tree of training may lie at any depth. In Flax's NNX an optimizer may hold its model. */
static bool is_below_optimizer(struct span key)
{
    return span_has_part(key, '/', SPAN("opt_state")) ||
           (path_has_word(span_parent(key), WORD_OPTIMIZER) &&
            !span_has_part(key, '/', SPAN("model")));
}

static enum role role_of(const struct tensor *tensor, bool is_optimizer_item,
                         struct buffer *scratch)
{
    struct span key = tensor->key;
    if (is_optimizer_item || is_below_optimizer(key) || is_in_moments(tensor->set, key, scratch))
        return ROLE_OPTIMIZER;
    span_strip_suffix(&key, "/value"); /* NNX wraps every leaf in a variable */
    bool is_seed = span_has_part(key, '/', SPAN("rngs"));
    if (tensor->dtype == DTYPE_STRING || is_seed || is_bookkeeping(key, tensor))
        return ROLE_OTHER;
    return ROLE_WEIGHT;
}

bool orbax_label(const struct model *model, const struct tensor_set *set,
                 struct tensor_label *labels, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer scratch = {0};
    bool is_optimizer_item = span_is(span_of(path_name(model->source)), "opt_state");
    for (size_t i = 0; i < set->count; i++)
        labels[i].role = role_of(&set->tensors[i], is_optimizer_item, &scratch);
    return buffer_ok(&scratch, error);
}
