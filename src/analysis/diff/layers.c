#include "analysis/diff/layers.h"

#include "base/escape.h"

struct setting_list {
    struct arena arena;
    struct buffer items; /* by layer and key */
};

static void setting_list_free(struct setting_list *list)
{
    arena_free(&list->arena);
    buffer_free(&list->items);
}

static int setting_order(const void *a, const void *b)
{
    const struct layer_setting *first = a;
    const struct layer_setting *second = b;
    int order = span_compare(first->identity, second->identity);
    return order ? order : span_compare(first->key, second->key);
}

static bool list_settings(struct setting_list *list, const struct layers *layers,
                          enum layer_identity identity, struct error *error)
{
    if (!layers->list_settings(layers, identity, &list->items, &list->arena, error))
        return false;
    return sort_stably(&list->items, sizeof(struct layer_setting), setting_order) ||
           fail_memory(error);
}

/* NULL past the end. */
static const struct layer_setting *setting_at(const struct setting_list *list, size_t n)
{
    return n < BUFFER_COUNT(&list->items, struct layer_setting)
               ? &BUFFER_ITEMS(&list->items, struct layer_setting)[n]
               : NULL;
}

static void add_detail(struct details *details, const struct layer_setting *about,
                       const char *change)
{
    details_add(details, (struct detail){.side = about->layer.size ? "layer" : "model",
                                         .name = about->layer,
                                         .change = change});
}

/* A layer's first setting is its class. Returns the position after its last. */
static size_t add_lone_layer(struct details *details, const struct setting_list *list, size_t first,
                             const char *change)
{
    const struct layer_setting *class = setting_at(list, first);
    size_t past = first + 1;
    while (setting_at(list, past) && setting_at(list, past)->key.size)
        past++;
    buffer_printf(&details->message, "was %s (%s)", change, show(class->value).text);
    add_detail(details, class, change);
    return past;
}

/* Either may be NULL. */
static void add_change(struct details *details, const struct layer_setting *a,
                       const struct layer_setting *b)
{
    const struct layer_setting *either = a ? a : b;
    if (a && b ? span_equal(a->value, b->value) : either->may_be_unrecorded)
        return;
    buffer_printf(&details->message, "%s: %s -> %s",
                  either->key.size ? show(either->key).text : "class",
                  a ? show(a->value).text : "none", b ? show(b->value).text : "none");
    add_detail(details, either, "changed");
}

static void compare_lists(struct details *details, const struct setting_list *a,
                          const struct setting_list *b)
{
    for (size_t i = 0, j = 0; setting_at(a, i) || setting_at(b, j);) {
        const struct layer_setting *old = setting_at(a, i);
        const struct layer_setting *new = setting_at(b, j);
        int order = !old ? 1 : !new ? -1 : setting_order(old, new);
        if (order < 0 && !old->key.size) {
            i = add_lone_layer(details, a, i, "removed");
        } else if (order > 0 && !new->key.size) {
            j = add_lone_layer(details, b, j, "added");
        } else {
            add_change(details, order <= 0 ? old : NULL, order >= 0 ? new : NULL);
            i += order <= 0;
            j += order >= 0;
        }
    }
}

/* Keras numbers the layers that it names, so a model that is built twice has other names. */
static enum layer_identity choose_identity(const struct layers *a, const struct layers *b)
{
    AUTO(buffer_free) struct buffer names = {0};
    if (a->count != b->count)
        return LAYERS_BY_NAME;
    for (size_t i = 0; i < a->count; i++) {
        if (!span_equal(a->items[i].class_name, b->items[i].class_name))
            return LAYERS_BY_NAME;
        BUFFER_PUSH(&names, a->items[i].name);
    }
    size_t count = BUFFER_COUNT(&names, struct span);
    sort_items(names.data, count, sizeof(struct span), span_order);
    for (size_t i = 0; i < b->count; i++)
        if (!span_search(b->items[i].name, names.data, count, sizeof(struct span)))
            return LAYERS_IN_ORDER;
    return LAYERS_BY_NAME;
}

bool compare_layers(struct details *details, const struct layers *a, const struct layers *b)
{
    AUTO(setting_list_free) struct setting_list old = {0};
    AUTO(setting_list_free) struct setting_list new = {0};
    enum layer_identity identity = choose_identity(a, b);
    if (!list_settings(&old, a, identity, details->error) ||
        !list_settings(&new, b, identity, details->error))
        return false;
    compare_lists(details, &old, &new);
    return buffer_ok(&details->items, details->error);
}
