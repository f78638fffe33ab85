#include "formats/keras/settings.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "base/real.h"
#include "formats/keras/config.h"
#include "model/graph/literal.h"

struct lister {
    const struct keras_config *config;
    enum layer_identity identity;
    struct buffer *settings;
    struct arena *arena;
    struct error *error;
    struct layer_setting owner; /* the layer whose settings are being listed */
    struct buffer key;
    struct buffer value;
    bool is_too_deep;
};

static void lister_free(struct lister *lister)
{
    buffer_free(&lister->key);
    buffer_free(&lister->value);
}

/* These say what a thing is called, or how it was written down. */
static bool is_incidental(const char *key, const json_t *value)
{
    if (json_is_string(value))
        return span_among(span_of(key), WORDS("module", "name", "registered_name"));
    return json_is_null(value) ||
           span_among(span_of(key), WORDS("build_config", "build_input_shape", "shared_object_id"));
}

/* Writers wrap tuples, and the names of dtypes and functions, each in its own way. */
static json_t *unwrap(json_t *value)
{
    struct span class = json_text(value, "class_name");
    json_t *config = json_object_get(value, "config");
    if (span_ends_with(class, "Policy") && json_object_get(config, "name"))
        return json_object_get(config, "name");
    if (span_is(class, "function") && json_is_string(config))
        return config;
    if (span_is(class, "__keras_tensor__") && json_object_get(config, "keras_history"))
        return json_object_get(config, "keras_history");
    return span_among(class, WORDS("TensorShape", "__tuple__")) ? keras_items(value) : value;
}

static void print_identity(struct lister *lister, struct buffer *out,
                           const struct keras_layer *layer)
{
    if (lister->identity == LAYERS_BY_NAME)
        print_word(out, layer->name);
    else
        buffer_printf(out, "#%td", layer - layer->parent->children);
}

static void print_value(struct lister *lister, json_t *value, const struct keras_layer *model,
                        size_t depth);

/* A link is [layer, call, output], and may go on with keyword arguments. False if it is none. */
static bool print_link(struct lister *lister, json_t *value, const struct keras_layer *model,
                       size_t depth)
{
    json_t *name = json_array_get(value, 0);
    json_int_t call = json_integer_value(json_array_get(value, 1));
    json_t *output = json_array_get(value, 2);
    json_t *arguments = json_array_get(value, 3);
    const struct keras_layer *source = model && json_is_integer(output)
                                           ? keras_child(lister->config, model, span_of_json(name))
                                           : NULL;
    if (!source || !json_is_string(name))
        return false;
    print_identity(lister, &lister->value, source);
    if (call || json_integer_value(output))
        buffer_printf(&lister->value, ":%lld:%lld", call, json_integer_value(output));
    if (json_object_size(arguments))
        print_value(lister, arguments, model, depth + 1);
    return true;
}

struct member {
    struct span key;
    json_t *value;
};

/* By key, less those that are incidental. */
static size_t list_members(json_t *object, struct buffer *members)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        struct member member = {.key = span_of(key), .value = value};
        if (!is_incidental(key, value))
            BUFFER_PUSH(members, member);
    }
    size_t count = BUFFER_COUNT(members, struct member);
    sort_items(members->data, count, sizeof(struct member), span_order);
    return count;
}

static void print_object(struct lister *lister, json_t *object, const struct keras_layer *model,
                         size_t depth)
{
    AUTO(buffer_free) struct buffer members = {0};
    size_t count = list_members(object, &members);
    buffer_add_char(&lister->value, '{');
    for (size_t i = 0; i < count; i++) {
        const struct member *member = &BUFFER_ITEMS(&members, struct member)[i];
        buffer_add_text(&lister->value, i ? ", " : "");
        print_word(&lister->value, member->key);
        buffer_add_text(&lister->value, ": ");
        print_value(lister, member->value, model, depth + 1);
    }
    buffer_add_char(&lister->value, '}');
    lister->value.failed |= members.failed;
}

/* `model` is the one whose layers the value may link to, or NULL. */
static void print_value(struct lister *lister, json_t *value, const struct keras_layer *model,
                        size_t depth)
{
    struct buffer *out = &lister->value;
    value = unwrap(value);
    if (depth > LIMIT_NESTING) {
        lister->is_too_deep = true;
    } else if (json_is_object(value)) {
        print_object(lister, value, model, depth);
    } else if (json_is_array(value) && !print_link(lister, value, model, depth)) {
        buffer_add_char(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            buffer_add_text(out, i ? "," : "");
            print_value(lister, json_array_get(value, i), model, depth + 1);
        }
        buffer_add_char(out, ']');
    } else if (json_is_string(value)) {
        print_quoted(out, span_of_json(value));
    } else if (json_is_integer(value)) {
        buffer_printf(out, "%lld", json_integer_value(value));
    } else if (json_is_real(value)) {
        buffer_add_text(out, double_shortest(json_real_value(value)).text);
    } else if (!json_is_array(value)) {
        buffer_add_text(out, json_is_true(value)    ? "true"
                             : json_is_false(value) ? "false"
                                                    : "null");
    }
}

/* Takes the value that has been printed. */
static bool add_setting(struct lister *lister, struct span key)
{
    struct layer_setting setting = lister->owner;
    setting.key = key;
    setting.value = buffer_span(&lister->value);
    lister->value.size = 0;
    if (lister->is_too_deep)
        return fail_over_limit(lister->error, "a Keras config", LIMIT_NESTING,
                               "levels in a setting");
    if (lister->arena->total > LIMIT_COMPUTATION_BYTES)
        return fail_over_limit(lister->error, "a Keras config", LIMIT_COMPUTATION_BYTES,
                               "bytes of settings");
    if (!buffer_ok(&lister->value, lister->error) || !buffer_ok(&lister->key, lister->error) ||
        !arena_keep(lister->arena, &setting.key, lister->error) ||
        !arena_keep(lister->arena, &setting.value, lister->error))
        return false;
    BUFFER_PUSH(lister->settings, setting);
    return buffer_ok(lister->settings, lister->error);
}

/* The settings of an object within go under its key and a dot: "layer.units". `model` is set for
 * the settings of a model, whose layers are listed each for itself. */
static bool add_members(struct lister *lister, json_t *object, const struct keras_layer *model,
                        size_t depth)
{
    AUTO(buffer_free) struct buffer members = {0};
    size_t count = list_members(object, &members);
    size_t prefix = lister->key.size;
    for (size_t i = 0; i < count; i++) {
        struct member member = BUFFER_ITEMS(&members, struct member)[i];
        json_t *value = unwrap(member.value);
        bool opens = json_object_size(value) && !model && depth < LIMIT_NESTING;
        if (model && span_is(member.key, "layers"))
            continue;
        lister->key.size = prefix;
        if (!opens || !span_is(member.key, "config")) {
            buffer_add_text(&lister->key, prefix ? "." : "");
            print_word(&lister->key, member.key);
        }
        if (!opens)
            print_value(lister, value, model, depth);
        if (opens ? !add_members(lister, value, NULL, depth + 1)
                  : !add_setting(lister, buffer_span(&lister->key)))
            return false;
    }
    lister->key.size = prefix;
    return buffer_ok(&members, lister->error);
}

/* A call with nothing but its inputs is shown as those. */
static json_t *simplest_call(json_t *calls)
{
    json_t *call = json_array_size(calls) == 1 ? json_array_get(calls, 0) : calls;
    json_t *keywords = json_object_get(call, "kwargs");
    for (void *at = json_object_iter(keywords); at; at = json_object_iter_next(keywords, at))
        if (!json_is_null(json_object_iter_value(at)))
            return call;
    return json_object_get(call, "args") ? json_object_get(call, "args") : call;
}

static bool add_inputs(struct lister *lister, const struct keras_layer *layer)
{
    json_t *calls = json_object_get(layer->entry, "inbound_nodes");
    if (json_array_size(calls)) {
        print_value(lister, simplest_call(calls), layer->parent, 0);
    } else if (layer > layer->parent->children &&
               !json_object_get(layer->parent->settings, "input_layers")) {
        buffer_add_char(&lister->value, '[');
        print_identity(lister, &lister->value, layer - 1);
        buffer_add_char(&lister->value, ']');
    }
    return !lister->value.size || add_setting(lister, SPAN("inputs"));
}

static bool add_class(struct lister *lister, const struct keras_layer *layer)
{
    struct span module = json_text(layer->entry, "module");
    /* The one class that files have under two names. */
    bool is_alias = span_is(layer->class_name, "GroupQueryAttention");
    print_word(&lister->value, is_alias ? SPAN("GroupedQueryAttention") : layer->class_name);
    if (!add_setting(lister, SPAN("")))
        return false;
    if (!module.size)
        return true;
    print_word(&lister->value, is_keras_module(module) ? SPAN("keras") : SPAN("custom"));
    lister->owner.may_be_unrecorded = true;
    bool is_added = add_setting(lister, SPAN("module"));
    lister->owner.may_be_unrecorded = false;
    return is_added;
}

/* It recurses no deeper than models nest, which is within LIMIT_NESTING. */
static bool add_layer(struct lister *lister, const struct keras_layer *layer, struct span identity)
{
    lister->owner = (struct layer_setting){.identity = identity, .layer = layer->path};
    if (!keep_going(lister->error) || !add_class(lister, layer))
        return false;
    if (layer->parent && !add_inputs(lister, layer))
        return false;
    if (!add_members(lister, layer->settings, layer->is_model ? layer : NULL, 0))
        return false;
    for (size_t i = 0; layer->is_model && i < layer->child_count; i++) {
        AUTO(buffer_free) struct buffer text = {0};
        buffer_add_span(&text, identity);
        buffer_add_char(&text, '/');
        print_identity(lister, &text, &layer->children[i]);
        struct span own = buffer_span(&text);
        if (!buffer_ok(&text, lister->error) || !arena_keep(lister->arena, &own, lister->error) ||
            !add_layer(lister, &layer->children[i], own))
            return false;
    }
    return true;
}

bool keras_list_settings(const struct layers *layers, enum layer_identity identity,
                         struct buffer *settings, struct arena *arena, struct error *error)
{
    AUTO(lister_free)
    struct lister lister = {.config = layers->own,
                            .identity = identity,
                            .settings = settings,
                            .arena = arena,
                            .error = error};
    return add_layer(&lister, &lister.config->root, SPAN(""));
}
