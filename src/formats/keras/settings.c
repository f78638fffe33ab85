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
    bool is_config; /* of a layer, or of another object that has a class */
};

/* These say what a thing is called, or how it was written down. Elsewhere the same keys may be a
 * user's own settings. */
static bool is_incidental(struct member object, struct member member)
{
    if (json_is_null(member.value) || span_is(member.key, "shared_object_id"))
        return true;
    if (object.is_config)
        return span_among(member.key, WORDS("build_input_shape", "name"));
    return json_object_get(object.value, "class_name") &&
           span_among(member.key, WORDS("build_config", "module", "name", "registered_name"));
}

/* By key, less those that are incidental. */
static size_t list_members(struct member object, struct buffer *members)
{
    bool has_class = !object.is_config && json_object_get(object.value, "class_name");
    const char *key;
    json_t *value;
    json_object_foreach(object.value, key, value)
    {
        struct member member = {.key = span_of(key), .value = unwrap(value)};
        member.is_config = has_class && span_is(member.key, "config") && json_is_object(value);
        if (!is_incidental(object, member))
            BUFFER_PUSH(members, member);
    }
    size_t count = BUFFER_COUNT(members, struct member);
    sort_items(members->data, count, sizeof(struct member), span_order);
    return count;
}

/* It recurses by itself only into a config, which has no config of its own. */
static void print_object(struct lister *lister, struct member object,
                         const struct keras_layer *model, size_t depth)
{
    AUTO(buffer_free) struct buffer members = {0};
    size_t count = list_members(object, &members);
    buffer_add_char(&lister->value, '{');
    for (size_t i = 0; i < count; i++) {
        struct member member = BUFFER_ITEMS(&members, struct member)[i];
        buffer_add_text(&lister->value, i ? ", " : "");
        print_word(&lister->value, member.key);
        buffer_add_text(&lister->value, ": ");
        if (member.is_config)
            print_object(lister, member, model, depth + 1);
        else
            print_value(lister, member.value, model, depth + 1);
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
        print_object(lister, (struct member){.value = value}, model, depth);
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

/* The settings of an object within go under its key and a dot: "layer.units". */
static bool add_member(struct lister *lister, struct member member, size_t depth)
{
    AUTO(buffer_free) struct buffer members = {0};
    if (!member.is_config) {
        buffer_add_text(&lister->key, lister->key.size ? "." : "");
        print_word(&lister->key, member.key);
    }
    if (!json_object_size(member.value) || depth >= LIMIT_NESTING) {
        print_value(lister, member.value, NULL, depth);
        return add_setting(lister, buffer_span(&lister->key));
    }
    size_t count = list_members(member, &members);
    size_t prefix = lister->key.size;
    for (size_t i = 0; i < count; i++) {
        lister->key.size = prefix;
        if (!add_member(lister, BUFFER_ITEMS(&members, struct member)[i], depth + 1))
            return false;
    }
    return buffer_ok(&members, lister->error);
}

static bool wraps_model(const struct keras_layer *layer)
{
    return layer->wrapped && layer->wrapped->is_model;
}

/* The layers within are listed each for itself. A model's other settings may link to them. */
static bool add_own_settings(struct lister *lister, const struct keras_layer *layer)
{
    AUTO(buffer_free) struct buffer members = {0};
    struct member config = {.value = layer->settings, .is_config = true};
    size_t count = list_members(config, &members);
    for (size_t i = 0; i < count; i++) {
        struct member member = BUFFER_ITEMS(&members, struct member)[i];
        lister->key.size = 0;
        if (layer->is_model && !span_is(member.key, "layers")) {
            print_word(&lister->key, member.key);
            print_value(lister, member.value, layer, 0);
            if (!add_setting(lister, buffer_span(&lister->key)))
                return false;
        } else if (!layer->is_model && !(wraps_model(layer) && span_is(member.key, "layer")) &&
                   !add_member(lister, member, 0)) {
            return false;
        }
    }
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

/* For what only some writers record. */
static bool add_if_recorded(struct lister *lister, const char *key, struct span value)
{
    if (!value.size)
        return true;
    print_word(&lister->value, value);
    lister->owner.may_be_unrecorded = true;
    bool is_added = add_setting(lister, span_of(key));
    lister->owner.may_be_unrecorded = false;
    return is_added;
}

static bool add_class(struct lister *lister, const struct keras_layer *layer)
{
    struct span module = json_text(layer->entry, "module");
    struct span registered = json_text(layer->entry, "registered_name");
    if (module.size)
        module = is_keras_module(module) ? SPAN("keras") : SPAN("custom");
    /* The one class that files have under two names. */
    bool is_alias = span_is(layer->class_name, "GroupQueryAttention");
    print_word(&lister->value, is_alias ? SPAN("GroupedQueryAttention") : layer->class_name);
    return add_setting(lister, SPAN("")) && add_if_recorded(lister, "module", module) &&
           add_if_recorded(lister, "registered_name",
                           span_contains(registered, ">") ? registered : SPAN(""));
}

static bool add_layer(struct lister *lister, const struct keras_layer *layer, struct span identity);

static bool add_sublayer(struct lister *lister, const struct keras_layer *layer, struct span scope)
{
    AUTO(buffer_free) struct buffer text = {0};
    buffer_add_span(&text, scope);
    buffer_add_char(&text, '/');
    if (layer->parent->is_model)
        print_identity(lister, &text, layer);
    struct span identity = buffer_span(&text);
    return buffer_ok(&text, lister->error) && arena_keep(lister->arena, &identity, lister->error) &&
           add_layer(lister, layer, identity);
}

/* No row shows the names within a wrapper, and Keras numbers them anew each time. */
static bool add_wrapped_model(struct lister *lister, const struct keras_layer *model,
                              struct span scope)
{
    enum layer_identity outside = lister->identity;
    lister->identity = LAYERS_IN_ORDER;
    bool is_added = add_sublayer(lister, model, scope);
    lister->identity = outside;
    return is_added;
}

/* It recurses no deeper than models nest, which is within LIMIT_NESTING. */
static bool add_layer(struct lister *lister, const struct keras_layer *layer, struct span identity)
{
    lister->owner = (struct layer_setting){.identity = identity, .layer = layer->path};
    if (!keep_going(lister->error) || !add_class(lister, layer))
        return false;
    if (layer->parent && layer->parent->is_model && !add_inputs(lister, layer))
        return false;
    if (!add_own_settings(lister, layer))
        return false;
    for (size_t i = 0; layer->is_model && i < layer->child_count; i++)
        if (!add_sublayer(lister, &layer->children[i], identity))
            return false;
    return !wraps_model(layer) || add_wrapped_model(lister, layer->wrapped, identity);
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
