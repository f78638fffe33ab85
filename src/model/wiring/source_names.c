/* Undoes what formats and converters do to a name, so that two models can be seen to share it. */
#include "model/wiring/draft.h"
#include "model/words.h"

static void print_with_dots(struct buffer *out, struct span path)
{
    span_strip_suffix(&path, ":0");
    span_strip_suffix(&path, "_quantized");
    buffer_add_replacing(out, path, '/', '.');
}

/* Converters number their constants: "onnx::MatMul_7", "val_7", "arith.constant7". */
static bool seems_given(struct span path, struct span name)
{
    struct span part = last_part(name);
    if (kind_of_word(part) || word_is(part, WORD_WEIGHT))
        return true;
    return span_contains(path, ".") && !span_contains(path, "/") && !span_contains(path, ":") &&
           !span_starts_with_any(path, WORDS("arith.", "std.", "tfl."));
}

/* What PyTorch calls a weight of that kind in its module; or NULL. */
static const char *attribute_for(const struct use *use)
{
    if (op_is_recurrent(use->op))
        return NULL;
    if (use->kind == USE_BIAS || use->kind == USE_SHIFT)
        return ".bias";
    return use->kind == USE_KERNEL || use->kind == USE_TABLE || use->kind == USE_SCALE ? ".weight"
                                                                                       : NULL;
}

bool name_sites(struct wiring_draft *draft, const struct model *model)
{
    AUTO(buffer_free) struct buffer text = {0};
    const struct uses *uses = draft->wiring->uses;
    for (size_t i = 0; i < uses->count; i++) {
        const struct use *use = use_of(uses, uses->listed[i].tensor);
        struct site *site = site_of(draft->wiring, uses->listed[i].tensor);
        struct span module = BUFFER_ITEMS(&draft->layers, struct wired_layer)[site->layer].module;
        text.size = 0;
        print_with_dots(&text, uses->listed[i].path);
        site->has_given_name =
            !model_holds_constants(model) || seems_given(uses->listed[i].path, buffer_span(&text));
        if (!site->has_given_name && module.size && attribute_for(use) && !site->is_shared) {
            text.size = 0;
            buffer_add_span(&text, module);
            buffer_add_text(&text, attribute_for(use));
            site->has_given_name = true;
        }
        site->name = buffer_span(&text);
        struct span own = span_from(site->name, scope_of(scope_of(site->name)).size);
        site->fuses_in_order |= part_has_word(own, WORD_FUSED) || span_contains(own, "gate_up");
        site->interleaves_heads = span_contains(own, "query_key_value");
        site->is_head = part_has_word(own, WORD_HEAD);
        site->holds_positions = part_has_word(own, WORD_POSITION);
        if (!buffer_ok(&text, draft->error) || !arena_keep(draft->arena, &site->name, draft->error))
            return false;
    }
    return true;
}
