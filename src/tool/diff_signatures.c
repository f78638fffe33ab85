#include "tool/diff_signatures.h"

#include "base/escape.h"
#include "model/json.h"

static size_t count_of(const struct signature_changes *changes)
{
    return BUFFER_COUNT(&changes->items, struct signature_change);
}

static const struct signature_change *change_at(const struct signature_changes *changes, size_t n)
{
    return &BUFFER_ITEMS(&changes->items, struct signature_change)[n];
}

static bool is_about(const struct detail *detail, const char *side)
{
    return strcmp(detail->side, side) == 0;
}

static void print_detail(struct buffer *out, const char *mark, struct span key,
                         const struct detail *detail)
{
    buffer_printf(out, "%-10s %s%s  ", mark, key.size ? "signature " : "graph", show(key).text);
    if (is_about(detail, "computation"))
        buffer_add_text(out, "computation ");
    else if (is_about(detail, "model"))
        buffer_add_text(out, "model ");
    else if (is_about(detail, "config"))
        buffer_printf(out, "config %s: ", show(detail->name).text);
    else if (!is_about(detail, "signature"))
        buffer_printf(out, "%s %s ", detail->side, show(detail->name).text);
    buffer_printf(out, "%s\n", detail->message);
}

void print_signature_changes(struct buffer *out, const struct signature_changes *changes)
{
    for (size_t i = 0; i < count_of(changes); i++) {
        const struct signature_change *change = change_at(changes, i);
        const char *mark = change_name(change->change);
        bool is_summed_up = change->change != CHANGE_VALUES || *change->summary;
        if (is_summed_up)
            buffer_printf(out, "%-10s signature %s%s%s\n", mark, show(change->key).text,
                          *change->summary ? "  " : "", change->summary);
        for (size_t n = 0; n < change->detail_count; n++)
            if (!is_summed_up || is_about(&change->details[n], "computation"))
                print_detail(out, mark, change->key, &change->details[n]);
    }
}

void print_compatibility(struct buffer *out, const struct signature_changes *changes)
{
    for (size_t i = 0; i < count_of(changes); i++) {
        const struct signature_change *change = change_at(changes, i);
        for (size_t n = 0; n < change->detail_count; n++)
            print_detail(out, change->details[n].is_breaking ? "breaking" : "compatible",
                         change->key, &change->details[n]);
    }
}

static json_t *json_details(const struct signature_change *change)
{
    json_t *all = json_array();
    for (size_t n = 0; n < change->detail_count; n++) {
        const struct detail *detail = &change->details[n];
        all = json_with_item(all, json_pack("{ss so ss sb so}", "side", detail->side, "name",
                                            json_name(detail->name), "change", detail->change,
                                            "breaking", detail->is_breaking, "message",
                                            json_name(span_of(detail->message))));
    }
    return all;
}

json_t *json_signature_changes(const struct signature_changes *changes)
{
    json_t *all = json_array();
    for (size_t i = 0; i < count_of(changes); i++) {
        const struct signature_change *change = change_at(changes, i);
        all = json_with_item(all, json_pack("{so ss so}", "key", json_name(change->key), "change",
                                            change_name(change->change), "details",
                                            json_details(change)));
    }
    return all;
}
