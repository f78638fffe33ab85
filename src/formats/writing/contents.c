#include "formats/writing/contents.h"

#include "base/escape.h"

/* Whether they are tensors of the model, which go into the copy too. */
static bool keeps_scales(const struct model_edit *edit, const struct quantization *quantization)
{
    const struct tensor *parts[] = {quantization->scale_tensor, quantization->factor_tensor,
                                    quantization->zero_point_tensor};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i] &&
            (parts[i]->set != edit->set || !edit->tensors[tensor_number(parts[i])].values))
            return false;
    return quantization->scale_tensor;
}

/* A graph's strings are mostly file names and the messages of its assertions. */
static bool is_dispensable(const struct model_edit *edit, size_t number)
{
    return edit->labels[number].role == ROLE_OTHER ||
           (edit->model->tensors_are_constants && edit->set->tensors[number].dtype == DTYPE_STRING);
}

/* Leaves out state that the format cannot hold, such as an iterator's. */
static bool admit(struct model_edit *edit, size_t number, const struct content_rules *rules,
                  struct error *error)
{
    struct tensor_edit *entry = &edit->tensors[number];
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
    if (!is_dispensable(edit, number) || !rules->can_name)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s cannot hold tensor %s, of dtype %s; leave it out with --drop, or write "
                    "another format",
                    rules->title, show(entry->path).text, dtype_name(tensor->dtype).text);
    edit_note(edit, "%s is left out, since %s cannot hold dtype %s", show(entry->path).text,
              rules->title, dtype_name(tensor->dtype).text);
    entry->values = NULL;
    return true;
}

static struct span key_for(struct model_edit *edit, size_t number,
                           const struct content_rules *rules)
{
    const struct tensor_edit *entry = &edit->tensors[number];
    if (!rules->can_name)
        return edit->set->tensors[number].key;
    if (rules->can_name(entry->name))
        return entry->name;
    edit_note(edit, "%s cannot spell the name %s, so that tensor is written as %s", rules->title,
              show(entry->name).text, show(entry->path).text);
    return entry->path;
}

bool contents_choose(struct contents *contents, struct model_edit *edit,
                     const struct content_rules *rules, struct error *error)
{
    struct keyed_tensor *items =
        ARENA_NEW(&edit->arena, struct keyed_tensor, edit->set->count, error);
    if (!items)
        return false;
    size_t count = 0;
    for (uint32_t i = 0; i < edit->set->count; i++) {
        struct tensor_edit *entry = &edit->tensors[i];
        if (rules->can_name &&
            (edit->labels[i].role == ROLE_COPY || &edit->set->tensors[i] == edit->structure))
            entry->values = NULL;
        if (entry->values && !admit(edit, i, rules, error))
            return false;
        if (entry->values)
            items[count++] = (struct keyed_tensor){key_for(edit, i, rules), i};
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

bool contents_verify(const struct model_edit *edit, struct error *error)
{
    if (edit->set->verification == VERIFY_NEVER)
        return true;
    for (size_t i = 0; i < edit->set->count; i++) {
        const struct tensor *tensor = edit->tensors[i].values;
        const struct source *source = tensor ? tensor_place(tensor).source : NULL;
        if (source && !source_verify(source, error))
            return false;
    }
    return true;
}
