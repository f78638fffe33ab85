#include "formats/state_dict/roles.h"

#include "formats/state_dict/state_dict.h"
#include "model/json.h"
#include "model/names/labels.h"
#include "model/words.h"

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
        labels[i].role =
            is_optimizer ? ROLE_OPTIMIZER : role_by_words(set->tensors[i].key, &set->tensors[i]);
    return true;
}

bool label_as_recorded(const struct model *model, const struct tensor_set *set,
                       struct tensor_label *labels, struct arena *arena, struct error *error)
{
    static const enum role recordable[] = {ROLE_WEIGHT, ROLE_OPTIMIZER, ROLE_OTHER};
    const struct state_dict *own = model->own;
    json_t *metadata = own->metadata;
    if (!label_by_key(model, set, labels, arena, error))
        return false;
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at)) {
        struct span key = {.data = json_object_iter_key(at), .size = json_object_iter_key_len(at)};
        const struct tensor *tensor =
            span_starts_with(key, ROLE_KEY_PREFIX)
                ? tensor_find(set, span_from(key, strlen(ROLE_KEY_PREFIX)))
                : NULL;
        for (size_t i = 0; tensor && i < COUNT_OF(recordable); i++)
            if (span_is(span_of_json(json_object_iter_value(at)), role_name(recordable[i])))
                labels[tensor_number(tensor)].role = recordable[i];
    }
    label_scales(&own->quantized, set->count, labels);
    return true;
}
