/* Finds the weight of the base that each part of the adapter belongs to. */
#include "derived/adapter/merge.h"

#include "base/escape.h"
#include "base/limits.h"
#include "catalog/locate.h"
#include "derived/adapter/head.h"
#include "derived/adapter/merged.h"
#include "derived/adapter/peft.h"
#include "derived/adapter/settings.h"
#include "derived/draft.h"
#include "model/json.h"
#include "model/ties.h"
#include "model/words.h"
#include "tensor/cast.h"

/* One name of the base. */
struct slot {
    const struct tensor *values;
    struct slot *owner; /* of the values: itself, unless it is tied to another */
    bool is_shared;     /* others are tied to it */
    bool is_changed;
};

struct merging {
    struct draft draft;
    struct adapter adapter;
    const struct tensor_set *base;
    struct slot *slots; /* by the base's tensors, and then one for a head that is not stored */
    struct slot *unstored_head;
    struct span head_key; /* that the adapter gives it; or empty */
    /* A base may be saved with or without the scope that a head puts around its body. */
    struct span adapter_scope;
    struct span base_scope;
    bool is_untied;
    struct mentions replaced;
    struct mentions added;
    struct buffer key;
    struct arena *arena;
    struct error *error;
};

static void merging_free(struct merging *merging)
{
    draft_free(&merging->draft);
    mentions_free(&merging->replaced);
    mentions_free(&merging->added);
    buffer_free(&merging->key);
}

static void tie(struct slot *slot, struct slot *to)
{
    slot->owner = to->owner;
    slot->owner->is_shared = true;
}

static void tie_slots(struct merging *merging, const struct tensor *const *ties)
{
    struct slot *slots = merging->slots;
    const struct model_config *config = merging->draft.source->config;
    for (size_t i = 0; i < merging->base->count; i++)
        if (ties[i])
            tie(&slots[i], &slots[tensor_number(ties[i])]);
    if (config && config->tied[0])
        tie(&slots[tensor_number(config->tied[1])], &slots[tensor_number(config->tied[0])]);
    if (config && config->table_as_head) {
        merging->unstored_head = &slots[merging->base->count];
        tie(merging->unstored_head, &slots[tensor_number(config->table_as_head)]);
    }
}

static bool make_slots(struct merging *merging)
{
    const struct model *base = merging->draft.source;
    const struct tensor *const *ties = model_ties(base, merging->error);
    merging->base = ties ? model_tensors(base, merging->error) : NULL;
    if (!merging->base)
        return false;
    struct slot *slots =
        ARENA_NEW(merging->arena, struct slot, merging->base->count + 1, merging->error);
    if (!slots)
        return false;
    merging->slots = slots;
    for (size_t i = 0; i < merging->base->count; i++) {
        const struct tensor *tensor = &merging->base->tensors[i];
        if (tensor_is_quantized(tensor))
            return fail(merging->error, ERROR_UNSUPPORTED,
                        "%s: tensor %s is quantized; merge into the model as it was before, or "
                        "dequantize it with smtool edit --cast",
                        tensor_file(tensor), show(tensor->key).text);
        slots[i] = (struct slot){.values = tensor, .owner = &slots[i]};
    }
    tie_slots(merging, ties);
    return true;
}

/* The slot for a name of the adapter's and an ending; or NULL. */
static struct slot *find_slot(struct merging *merging, struct span name, const char *ending)
{
    struct buffer *key = &merging->key;
    key->size = 0;
    if (span_has_prefix(name, merging->adapter_scope)) {
        buffer_add_span(key, merging->base_scope);
        name = span_from(name, merging->adapter_scope.size);
    }
    buffer_add_span(key, name);
    buffer_add_text(key, ending);
    const struct tensor *tensor = tensor_find(merging->base, buffer_span(key));
    return tensor ? &merging->slots[tensor_number(tensor)] : NULL;
}

static struct span first_scope(struct span name)
{
    return span_head(name, span_before(name, '.').size + 1);
}

/* Goes by a module from the middle, which is no head. */
static void choose_scopes(struct merging *merging)
{
    struct span module = merging->adapter.loras[merging->adapter.lora_count / 2].module;
    if (find_slot(merging, module, ".weight"))
        return;
    merging->adapter_scope = first_scope(module);
    if (find_slot(merging, module, ".weight"))
        return;
    merging->adapter_scope = SPAN("");
    for (size_t i = 0; i < merging->base->count; i++) {
        merging->base_scope = first_scope(merging->base->tensors[i].key);
        if (find_slot(merging, module, ".weight"))
            return;
    }
    merging->base_scope = SPAN("");
}

static bool fail_misfit(struct merging *merging, const struct tensor *part,
                        const struct tensor *weight)
{
    AUTO(buffer_free) struct buffer text = {0};
    const struct model *adapter = merging->adapter.model;
    struct span trained_on = json_text(adapter->config->settings, "base_model_name_or_path");
    shape_print(&text, part->shape);
    if (weight) {
        buffer_printf(&text, ", but %s is ", show(buffer_span(&merging->key)).text);
        typed_shape_print(&text, weight->dtype, weight->shape);
    } else {
        buffer_printf(&text, ", but there is no %s", show(buffer_span(&merging->key)).text);
    }
    return fail(merging->error, ERROR_WRONG_KIND,
                "%s does not fit: its %s is %s in %s; give the base that it was trained on%s%s%s, "
                "or if transformers renames or resizes its tensors on loading, merge it with peft",
                adapter->location.path, show(part->key).text, buffer_text(&text),
                merging->draft.source->location.path, trained_on.size ? " (" : "",
                show(trained_on).text, trained_on.size ? ")" : "");
}

/* The others that were tied to it keep the values that they had. */
static void untie(struct merging *merging, struct slot *slot)
{
    struct slot *heir = NULL;
    merging->is_untied |= slot->owner != slot || slot->is_shared;
    for (size_t i = 0; slot->is_shared && i <= merging->base->count; i++) {
        struct slot *other = &merging->slots[i];
        if (other == slot || other->owner != slot)
            continue;
        if (!heir) {
            heir = other;
            *heir = *slot;
        }
        other->owner = heir;
    }
    *slot = (struct slot){.owner = slot};
}

/* A new head is trained with the adapter, and only there. */
static bool add_new(struct merging *merging, const struct replacement *replacement)
{
    struct tensor tensor = *replacement->tensor;
    tensor.key = replacement->key;
    mention(&merging->added, tensor.key);
    struct tensor_label label = {.role = role_by_words(tensor.key, &tensor)};
    return draft_add(&merging->draft, tensor, label, merging->error);
}

static bool replace(struct merging *merging, const struct replacement *replacement)
{
    const struct tensor *values = replacement->tensor;
    struct slot *slot = find_slot(merging, replacement->key, "");
    if (!slot &&
        is_unstored_twin(merging->draft.source, scope_of(replacement->key), values->shape)) {
        slot = merging->unstored_head;
        merging->head_key = replacement->key;
    }
    if (!slot)
        return replacement->is_own_module ? add_new(merging, replacement)
                                          : fail_misfit(merging, values, NULL);
    const struct tensor *old = slot->owner->values;
    if (old->fault)
        return fail_with(merging->error, old->fault);
    if (!shape_equal(values->shape, old->shape))
        return fail_misfit(merging, values, old);
    if (values->dtype != old->dtype && holds_plain_floats(values) && holds_plain_floats(old))
        values = tensor_cast(values, old->dtype, values->key, merging->arena, merging->error);
    if (replacement->is_own_module) {
        mention(&merging->replaced, replacement->key);
        if (!config_says(merging->adapter.model->config, "ensure_weight_tying"))
            untie(merging, slot);
    }
    slot->owner->values = values;
    slot->owner->is_changed = true;
    return values;
}

/* peft goes by the module's class. Its config has the answer for only one of them, and the Conv1D
 * of GPT-2 and its kin stores [in, out]. */
static bool may_be_transposed(const struct merging *merging, const struct lora *lora)
{
    const struct model_config *config = merging->draft.source->config;
    struct span type = config ? json_text(config->settings, "model_type") : SPAN("");
    if (span_among(type, WORDS("decision_transformer", "gpt2", "imagegpt", "openai-gpt")))
        return span_among(span_after_last(lora->module, '.'),
                          WORDS("c_attn", "c_fc", "c_proj", "q_attn"));
    return config_says(merging->adapter.model->config, "fan_in_fan_out");
}

/* Returns the factor that does not fit the weight, or NULL. */
static const struct tensor *arrange(struct product *product, const struct merging *merging,
                                    const struct lora *lora, const struct tensor *weight)
{
    uint64_t rank = (uint64_t)lora->down->shape.dims[0];
    struct factor inputs = {
        .tensor = lora->down, .length = lora->down->elements / rank, .has_rank_first = true};
    struct factor outputs = {.tensor = lora->up, .length = lora->up->elements / rank};
    if (weight->shape.rank != lora->down->shape.rank || !weight->elements ||
        !holds_real_floats(weight))
        return lora->down;
    uint64_t rows = (uint64_t)weight->shape.dims[0];
    bool is_transposed =
        lora->is_of_table || (rows == inputs.length && may_be_transposed(merging, lora));
    *product = (struct product){.rows = is_transposed ? inputs : outputs,
                                .columns = is_transposed ? outputs : inputs,
                                .rank = rank};
    if (product->rows.length != rows)
        return product->rows.tensor;
    if (product->columns.length != weight->elements / rows)
        return product->columns.tensor;
    return lora->lengths && lora->lengths->elements != outputs.length ? lora->lengths : NULL;
}

static bool add_bias(struct merging *merging, const struct lora *lora, float scale)
{
    struct slot *slot = find_slot(merging, lora->module, ".bias");
    const struct tensor *bias = slot ? slot->owner->values : NULL;
    if (!bias || !shape_equal(bias->shape, lora->bias->shape) || !holds_real_floats(bias))
        return fail_misfit(merging, lora->bias, bias);
    slot->owner->values = merged_bias(bias, lora->bias, scale, merging->arena, merging->error);
    slot->owner->is_changed = true;
    return slot->owner->values;
}

static bool adapts_unstored_twin(const struct merging *merging, const struct lora *lora)
{
    int64_t inputs = lora->down->shape.dims[1];
    int64_t outputs = lora->up->shape.dims[0];
    int64_t dims[] = {lora->is_of_table ? inputs : outputs, lora->is_of_table ? outputs : inputs};
    return is_unstored_twin(merging->draft.source, lora->module,
                            (struct shape){.dims = dims, .rank = 2});
}

static bool add_lora(struct merging *merging, const struct lora *lora)
{
    struct slot *slot = find_slot(merging, lora->module, ".weight");
    if (!slot && adapts_unstored_twin(merging, lora))
        slot = merging->unstored_head;
    if (!slot)
        return fail_misfit(merging, lora->down, NULL);
    const struct tensor *weight = slot->owner->values;
    if (weight->fault)
        return true;
    struct product product;
    const struct tensor *misfit = arrange(&product, merging, lora, weight);
    if (misfit)
        return fail_misfit(merging, misfit, weight);
    const struct model *adapter = merging->adapter.model;
    if (product.rank > LIMIT_ADAPTER_RANK)
        return fail_over_limit(merging->error, adapter->location.path, LIMIT_ADAPTER_RANK,
                               "as a rank");
    if (!scale_of_module(adapter->config, lora->module, product.rank, &product.scale,
                         merging->error))
        return false;
    struct lengths lengths = {.tensor = lora->lengths,
                              .are_of_columns = product.columns.tensor == lora->up};
    slot->owner->values = merged_weight(weight, product, lengths, merging->arena, merging->error);
    slot->owner->is_changed = true;
    return slot->owner->values && (!lora->bias || add_bias(merging, lora, product.scale));
}

static bool add_tensors(struct merging *merging)
{
    struct draft *draft = &merging->draft;
    for (size_t i = 0; i < merging->base->count; i++) {
        const struct tensor *original = &merging->base->tensors[i];
        const struct slot *owner = merging->slots[i].owner;
        struct tensor tensor = owner->is_changed ? *owner->values : *original;
        tensor.key = original->key;
        if (!draft_add(draft, tensor, draft->source_labels[i], merging->error))
            return false;
    }
    return true;
}

/* A head has to be stored once it is no longer the table. */
static bool add_parted_head(struct merging *merging)
{
    const struct slot *head = merging->unstored_head;
    if (!head || head->owner != head)
        return true;
    struct tensor tensor = *head->values;
    tensor.key = merging->head_key;
    if (!tensor.key.size &&
        !name_parted_head(merging->draft.source, &merging->adapter, &tensor.key, merging->error))
        return false;
    merging->is_untied = tensor.key.size;
    return !tensor.key.size ||
           draft_add(&merging->draft, tensor, (struct tensor_label){0}, merging->error);
}

static bool take_surroundings(struct merging *merging)
{
    struct model *model = merging->draft.model;
    const struct model *base = merging->draft.source;
    model->assets = base->assets;
    if (!base->config)
        return true;
    struct model_config *config = ARENA_NEW(merging->arena, struct model_config, 1, merging->error);
    if (!config)
        return false;
    *config = *base->config;
    config->table_as_head = NULL;
    for (size_t i = 0; i < COUNT_OF(config->tied); i++)
        config->tied[i] = config->tied[i] && !merging->is_untied
                              ? tensor_find(&model->tensors, config->tied[i]->key)
                              : NULL;
    model->config = config;
    return !merging->is_untied || !config->settings ||
           untie_config(config, merging->arena, merging->error);
}

/* A base with more layers than the adapter's takes it without any other sign. */
static bool note_untouched(struct merging *merging)
{
    AUTO(mentions_free) struct mentions untouched = {0};
    const struct model *adapter = merging->adapter.model;
    for (size_t i = 0; i < merging->base->count; i++) {
        struct span module = merging->base->tensors[i].key;
        if (!merging->slots[i].owner->is_changed && span_strip_suffix(&module, ".weight") &&
            is_surely_targeted(adapter->config, module))
            mention(&untouched, module);
    }
    struct span first = span_before(buffer_span(&untouched.text), ',');
    if (untouched.count &&
        !model_notice(
            merging->draft.model, merging->error,
            "%s has nothing for %zu of the modules that it targets, such as %s, so it may "
            "be for another base",
            adapter->location.path, untouched.count, show(first).text))
        return false;
    return add_names_to_recipe(merging->draft.model, "Not adapted", &untouched,
                               "targeted, but the adapter has no factors", merging->error);
}

static bool describe(struct merging *merging)
{
    AUTO(buffer_free) struct buffer text = {0};
    struct model *model = merging->draft.model;
    const struct adapter *adapter = &merging->adapter;
    struct error *error = merging->error;
    buffer_printf(&text, "%s, into %zu weight%s", adapter->model->source, adapter->lora_count,
                  plural(adapter->lora_count));
    if (!add_to_recipe(model, "Merged", &text, error))
        return false;
    if (merging->is_untied)
        buffer_add_text(&text, "weights that the base ties, since the adapter trained them apart");
    return add_names_to_recipe(model, "Replaced", &merging->replaced, "by the adapter's", error) &&
           add_names_to_recipe(model, "Added", &merging->added, "from the adapter", error) &&
           add_to_recipe(model, "Untied", &text, error) && note_untouched(merging);
}

bool merge_adapter(struct model **model, const char *adapter_path, struct error *error)
{
    AUTO(merging_free) struct merging merging = {.error = error};
    if (!draft_begin(&merging.draft, model, error))
        return false;
    merging.arena = &(*model)->arena;
    struct model_options options = {.verification = (*model)->options.verification,
                                    .is_shared = (*model)->options.is_shared};
    struct model *adapter = model_open_path(adapter_path, &options, error);
    if (!model_add_source(*model, adapter, error) ||
        !adapter_read(&merging.adapter, adapter, merging.arena, error) || !make_slots(&merging))
        return false;
    choose_scopes(&merging);
    for (size_t i = 0; i < merging.adapter.replacement_count; i++)
        if (!replace(&merging, &merging.adapter.replacements[i]))
            return false;
    for (size_t i = 0; i < merging.adapter.lora_count; i++)
        if (!add_lora(&merging, &merging.adapter.loras[i]))
            return false;
    return buffer_ok(&merging.key, error) && add_tensors(&merging) && add_parted_head(&merging) &&
           draft_finish(&merging.draft, error) && take_surroundings(&merging) && describe(&merging);
}
