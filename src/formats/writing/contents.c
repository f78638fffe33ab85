#include "formats/writing/contents.h"

#include "base/escape.h"
#include "model/names/natural.h"
#include "model/weights.h"

static bool is_kept(const struct model_edit *edit, const struct tensor *tensor)
{
    const struct tensor_edit *entry = edit_entry_of(edit, tensor);
    return entry && entry->values;
}

/* Whether they are tensors of the model, which go into the copy too. */
static bool keeps_scales(const struct model_edit *edit, const struct quantization *quantization,
                         const struct content_rules *rules)
{
    const struct tensor_edit *scales =
        quantization->scale_tensor ? edit_entry_of(edit, quantization->scale_tensor) : NULL;
    if (scales && holds_scales(edit, scales) && !rules->finds_scales)
        return false;
    const struct tensor *parts[] = {quantization->scale_tensor, quantization->factor_tensor,
                                    quantization->zero_point_tensor};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i] && !is_kept(edit, parts[i]))
            return false;
    return quantization->scale_tensor;
}

/* In a state dict only their names join a weight and its scales, so they have to change alike. */
static bool stays_beside(const struct tensor_edit *weight, const struct tensor_edit *scales)
{
    struct span old_module = scope_prefix(weight->original->key);
    struct span new_module = scope_prefix(weight->name);
    struct span old_name = span_from(weight->original->key, old_module.size);
    struct span old_scales = span_from(scales->original->key, old_module.size);
    return scales->values && span_equal(span_from(weight->name, new_module.size), old_name) &&
           span_has_prefix(scales->name, new_module) &&
           span_equal(span_from(scales->name, new_module.size), old_scales);
}

/* The scales of a weight are among the tensors of its module, which are its neighbours. */
static const struct tensor_edit *find_parted_scales(const struct model_edit *edit,
                                                    const struct tensor_edit *weight)
{
    const struct quantization *decoded = weight->values->quantization;
    if (decoded) {
        const struct tensor *scales = decoded->scale_tensor;
        const struct tensor_edit *entry = scales ? edit_entry_of(edit, scales) : NULL;
        return entry && !stays_beside(weight, entry) ? entry : NULL;
    }
    const struct tensor_set *set = edit->set;
    struct span module = scope_prefix(weight->original->key);
    size_t first = span_lower_bound(module, set->tensors, set->count, sizeof *set->tensors);
    for (size_t i = first; i < MIN(set->count, first + MOST_IN_MODULE); i++) {
        const struct tensor_edit *other = &edit->tensors[i];
        if (!span_has_prefix(other->original->key, module))
            break;
        if (holds_scales(edit, other) && !stays_beside(weight, other))
            return other;
    }
    return NULL;
}

static bool check_scales_stay(const struct model_edit *edit, struct error *error)
{
    for (size_t i = 0; i < edit->set->count && !model_holds_constants(edit->model); i++) {
        const struct tensor_edit *entry = &edit->tensors[i];
        bool is_quantized = entry->values && tensor_is_quantized(entry->values);
        const struct tensor_edit *scales = is_quantized ? find_parted_scales(edit, entry) : NULL;
        if (scales)
            return fail(error, ERROR_UNSUPPORTED,
                        "tensor %s is quantized, and would lose its scales in %s; drop or rename "
                        "the two alike%s",
                        show(entry->path).text, show(scales->original->key).text,
                        entry->values->undecoded ? "" : ", or dequantize it with --cast float32");
    }
    return true;
}

/* Any of a graph's tensors that are no weights may hold the scales of an undecoded one. */
static bool check_undecoded(const struct model_edit *edit, struct error *error)
{
    bool drops_others = false;
    for (size_t i = 0; i < edit->set->count; i++) {
        const struct tensor_edit *entry = &edit->tensors[i];
        if (!entry->values && entry->role == ROLE_OTHER && entry->original->element_size)
            drops_others |= model_holds_constants(edit->model);
    }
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
    if (tensor_has_blocks(tensor) ||
        (tensor->quantization && !keeps_scales(edit, tensor->quantization, rules)))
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
    if (!items || !check_undecoded(edit, error) || !check_scales_stay(edit, error))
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
