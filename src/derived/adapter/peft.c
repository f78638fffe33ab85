#include "derived/adapter/peft.h"

#include "base/escape.h"
#include "derived/adapter/settings.h"
#include "derived/computed.h"
#include "model/whole.h"

#include <stddef.h>

#define KEY_PREFIX "base_model.model."
#define LORA_MARK ".lora_"
#define BASE_LAYER ".base_layer."

/* What follows LORA_MARK. A state dict that peft has not cleaned has the adapter's name too. */
static const struct {
    const char *endings; /* with spaces between */
    size_t member;
} parts[] = {
    {"A.weight A.default.weight embedding_A embedding_A.default", offsetof(struct lora, down)},
    {"B.weight B.default.weight embedding_B embedding_B.default", offsetof(struct lora, up)},
    {"B.bias B.default.bias", offsetof(struct lora, bias)},
    {"magnitude_vector magnitude_vector.weight magnitude_vector.default.weight",
     offsetof(struct lora, lengths)},
};

struct reading {
    struct buffer loras;
    struct buffer replacements;
    struct arena *arena;
    struct error *error;
};

static void reading_free(struct reading *reading)
{
    buffer_free(&reading->loras);
    buffer_free(&reading->replacements);
}

/* The position of the text in the key, or else the key's size. */
static size_t position_of(struct span key, const char *text)
{
    const char *found = memmem(key.data, key.size, text, strlen(text));
    return found ? (size_t)(found - key.data) : key.size;
}

/* The keys are sorted, so the factors of one module are neighbours. */
static struct lora *lora_for(struct reading *reading, struct span module)
{
    size_t count = BUFFER_COUNT(&reading->loras, struct lora);
    if (count && span_equal(BUFFER_ITEMS(&reading->loras, struct lora)[count - 1].module, module))
        return &BUFFER_ITEMS(&reading->loras, struct lora)[count - 1];
    struct lora lora = {.module = module};
    BUFFER_PUSH(&reading->loras, lora);
    if (!buffer_ok(&reading->loras, reading->error))
        return NULL;
    return &BUFFER_ITEMS(&reading->loras, struct lora)[count];
}

static bool take_factor(struct reading *reading, const struct tensor *tensor, struct span module,
                        struct span ending)
{
    struct lora *lora = lora_for(reading, module);
    if (!lora)
        return false;
    lora->is_of_table |= span_starts_with(ending, "embedding_");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const struct tensor **member = (void *)((char *)lora + parts[i].member);
        if (!*member && span_has_part(span_of(parts[i].endings), ' ', ending) &&
            holds_real_floats(tensor)) {
            *member = tensor;
            return true;
        }
    }
    return fail(reading->error, ERROR_UNSUPPORTED,
                "%s: tensor %s is no part of LoRA that smfs knows; " MERGE_WITH_PEFT,
                tensor_file(tensor), show(tensor->key).text);
}

/* "q_proj.base_layer.bias" is the base's "q_proj.bias", where that module has factors too. */
static bool take_replacement(struct reading *reading, const struct tensor *tensor, struct span key)
{
    AUTO(buffer_free) struct buffer text = {0};
    size_t mark = position_of(key, BASE_LAYER);
    struct replacement replacement = {.tensor = tensor, .is_own_module = mark == key.size};
    buffer_add_span(&text, span_head(key, mark));
    buffer_add_span(&text, span_from(key, mark + strlen(BASE_LAYER) - 1));
    replacement.key = buffer_span(&text);
    if (!buffer_ok(&text, reading->error) ||
        !arena_keep(reading->arena, &replacement.key, reading->error))
        return false;
    BUFFER_PUSH(&reading->replacements, replacement);
    return true;
}

static bool take_tensor(struct reading *reading, const struct tensor *tensor)
{
    if (tensor->fault)
        return fail_with(reading->error, tensor->fault);
    if (!span_starts_with(tensor->key, KEY_PREFIX))
        return fail(reading->error, ERROR_WRONG_KIND,
                    "%s: tensor %s does not start with " KEY_PREFIX
                    ", so peft would not load it; rename it with smtool edit",
                    tensor_file(tensor), show(tensor->key).text);
    struct span key = span_from(tensor->key, strlen(KEY_PREFIX));
    size_t mark = position_of(key, LORA_MARK);
    if (mark == key.size)
        return take_replacement(reading, tensor, key);
    return take_factor(reading, tensor, span_head(key, mark),
                       span_from(key, mark + strlen(LORA_MARK)));
}

static const char *what_is_amiss(const struct lora *lora, const struct model_config *config)
{
    if (!lora->down || !lora->up)
        return lora->down ? "has no lora_B" : "has no lora_A";
    if (!lora->down->elements || !lora->up->elements)
        return "has empty factors, as after a save that did not gather them";
    struct shape down = lora->down->shape;
    struct shape up = lora->up->shape;
    if (down.rank < 2 || up.rank < 2 || down.dims[0] != up.dims[1] ||
        lora->up->elements != (uint64_t)(up.dims[0] * up.dims[1]))
        return "has factors whose shapes do not fit each other";
    if (config_says(config, "use_dora") != (lora->lengths != NULL))
        return lora->lengths ? "has a lora_magnitude_vector, but the config has no use_dora"
                             : "has no lora_magnitude_vector, although the config has use_dora";
    return NULL;
}

bool adapter_read(struct adapter *adapter, const struct model *model, struct arena *arena,
                  struct error *error)
{
    AUTO(reading_free) struct reading reading = {.arena = arena, .error = error};
    const struct tensor_set *set = model_tensors(model, error);
    if (!set || !require_mergeable(model, error) || !model_require_whole(model, error))
        return false;
    for (size_t i = 0; i < set->count; i++)
        if (!take_tensor(&reading, &set->tensors[i]))
            return false;
    *adapter = (struct adapter){.model = model,
                                .lora_count = BUFFER_COUNT(&reading.loras, struct lora),
                                .replacement_count =
                                    BUFFER_COUNT(&reading.replacements, struct replacement)};
    if (!adapter->lora_count)
        return fail(error, ERROR_DAMAGED,
                    "%s has no lora_A or lora_B, so merging it would change nothing; save the "
                    "adapter again",
                    model->location.path);
    adapter->loras = arena_adopt(arena, &reading.loras, error);
    adapter->replacements =
        adapter->loras ? arena_adopt(arena, &reading.replacements, error) : NULL;
    if (!adapter->replacements)
        return false;
    for (size_t i = 0; i < adapter->lora_count; i++) {
        const char *flaw = what_is_amiss(&adapter->loras[i], model->config);
        if (flaw)
            return fail(error, ERROR_DAMAGED, "%s: module %s %s; save the adapter again",
                        model->location.path, show(adapter->loras[i].module).text, flaw);
    }
    return true;
}
