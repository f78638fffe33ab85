#include "formats/writing/contents.h"

#include "base/escape.h"
#include "model/weights.h"

static bool is_kept(const struct model_edit *edit, const struct tensor *tensor)
{
    const struct tensor_edit *entry = edit_entry_of(edit, tensor);
    return entry && entry->values;
}

/* Whether they are tensors of the model, which go into the copy too. */
static bool keeps_scales(const struct model_edit *edit, const struct quantization *quantization)
{
    const struct tensor *parts[] = {quantization->scale_tensor, quantization->factor_tensor,
                                    quantization->zero_point_tensor};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i] && !is_kept(edit, parts[i]))
            return false;
    return quantization->scale_tensor;
}

/* Any of the tensors that are no weights may hold the scales of an undecoded one. */
static bool check_undecoded(const struct model_edit *edit, struct error *error)
{
    bool drops_others = false;
    for (size_t i = 0; i < edit->set->count; i++)
        drops_others |= edit->tensors[i].role == ROLE_OTHER && !edit->tensors[i].values &&
                        edit->tensors[i].original->element_size;
    for (size_t i = 0; i < edit->count; i++) {
        const struct tensor_edit *entry = &edit->tensors[i];
        enum undecoded undecoded = entry->values ? entry->values->undecoded : UNDECODED_NO;
        if (undecoded == UNDECODED_SCALES_UNREAD || (undecoded && drops_others))
            return fail(error, ERROR_UNSUPPORTED,
                        "tensor %s is quantized in a way that smfs cannot undo, and the copy would "
                        "lose its scales; leave it out with --drop%s",
                        show(entry->path).text,
                        undecoded == UNDECODED_SCALES_BESIDE ? ", or keep all other tensors" : "");
    }
    return true;
}

/* Leaves out state that the format cannot hold, such as an iterator's. */
static bool admit(struct model_edit *edit, struct tensor_edit *entry,
                  const struct content_rules *rules, struct error *error)
{
    const struct tensor *tensor = entry->values;
    if (tensor->fault)
        return fail(error, tensor->fault->code, "%s, or leave it out with --drop '%s'",
                    tensor->fault->message, show(entry->path).text);
    if (tensor->quantization && !keeps_scales(edit, tensor->quantization))
        return fail(error, ERROR_UNSUPPORTED,
                    "tensor %s is quantized, and would lose its scales in %s; dequantize it with "
                    "--cast float32, or leave it out with --drop",
                    show(entry->path).text, rules->title);
    if (rules->can_hold(tensor))
        return true;
    bool is_dispensable = entry->role == ROLE_OTHER || is_string_of_graph(edit->model, tensor);
    if (!is_dispensable || !rules->can_name)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s cannot hold tensor %s, of dtype %s; leave it out with --drop, or write "
                    "another format",
                    rules->title, show(entry->path).text, dtype_name(tensor->dtype).text);
    edit_note(edit, "%s is left out, since %s cannot hold dtype %s", show(entry->path).text,
              rules->title, dtype_name(tensor->dtype).text);
    entry->values = NULL;
    return true;
}

static struct span key_for(struct model_edit *edit, const struct tensor_edit *entry,
                           const struct content_rules *rules)
{
    if (!rules->can_name)
        return entry->original->key;
    if (rules->can_name(entry->name))
        return entry->name;
    edit_note(edit, "%s cannot spell the name %s, so that tensor is written as %s", rules->title,
              show(entry->name).text, show(entry->path).text);
    return entry->path;
}

bool contents_choose(struct contents *contents, struct model_edit *edit,
                     const struct content_rules *rules, struct error *error)
{
    struct keyed_tensor *items = ARENA_NEW(&edit->arena, struct keyed_tensor, edit->count, error);
    if (!items || !check_undecoded(edit, error))
        return false;
    size_t count = 0;
    for (uint32_t i = 0; i < edit->count; i++) {
        struct tensor_edit *entry = &edit->tensors[i];
        if (rules->can_name && (entry->role == ROLE_COPY || entry->original == edit->structure))
            entry->values = NULL;
        if (entry->values && !admit(edit, entry, rules, error))
            return false;
        if (entry->values)
            items[count++] = (struct keyed_tensor){key_for(edit, entry, rules), i};
    }
    sort_items(items, count, sizeof *items, span_order);
    for (size_t i = 1; i < count; i++)
        if (span_equal(items[i - 1].key, items[i].key))
            return fail(error, ERROR_AMBIGUOUS,
                        "tensors %s and %s would have one name in %s; --rename or --drop one",
                        show(edit->tensors[items[i - 1].number].path).text,
                        show(edit->tensors[items[i].number].path).text, rules->title);
    *contents = (struct contents){items, count};
    return true;
}
