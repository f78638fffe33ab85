#include "formats/keras/shapes/wiring.h"

#include "base/interrupt.h"
#include "formats/keras/shapes/call.h"

/* The nodes of one of the model's layers. */
struct member {
    size_t first_node;
    size_t call_count;
    bool counts_from_zero; /* a link of the older form names its call 0 */
};

/* A port, before all of the model's links have been seen. */
struct loose_port {
    struct link link;
    json_t *built_for;
};

struct wirer {
    const struct keras_config *config;
    const struct keras_layer *model;
    struct member *members;
    struct buffer nodes;
    struct buffer ports;
};

static void wirer_free(struct wirer *wirer)
{
    buffer_free(&wirer->nodes);
    buffer_free(&wirer->ports);
}

struct link read_link(const struct keras_config *config, const struct keras_layer *model,
                      json_t *value)
{
    json_t *history = json_object_get(value, "keras_history");
    json_t *parts = history ? history : value;
    json_t *name = json_array_get(parts, 0);
    json_t *output = json_array_get(parts, 2);
    if (!json_is_string(name) || !json_is_integer(output))
        return (struct link){0};
    return (struct link){.source = keras_child(config, model, span_of_json(name)),
                         .call = (size_t)json_integer_value(json_array_get(parts, 1)),
                         .output = (size_t)json_integer_value(output),
                         .shape = json_object_get(value, "shape")};
}

bool is_time_distributed(const struct keras_layer *layer)
{
    return layer->is_built_in && layer->wrapped && span_is(layer->class_name, "TimeDistributed");
}

static bool is_chain(const struct keras_layer *layer)
{
    return layer->is_built_in && span_among(layer->class_name, WORDS("Sequential", "Pipeline"));
}

static size_t port_count(const struct wirer *wirer)
{
    return BUFFER_COUNT(&wirer->ports, struct loose_port);
}

static void add_port(struct wirer *wirer, struct link link)
{
    struct loose_port port = {.link = link};
    BUFFER_PUSH(&wirer->ports, port);
}

static struct link link_of_tensor(const struct wirer *wirer, json_t *tensor)
{
    if (span_is(json_text(tensor, "class_name"), "__keras_tensor__"))
        tensor = json_object_get(tensor, "config");
    return read_link(wirer->config, wirer->model, tensor);
}

/* Flattens lists, whose depth Jansson has bounded. A dict of several tensors gets one port that
 * leads nowhere, since the order in which Keras takes its keys depends on its Python type. */
static void add_ports(struct wirer *wirer, json_t *value)
{
    json_t *items = keras_items(value);
    if (json_object_size(items) == 1)
        items = json_object_iter_value(json_object_iter(items));
    if (!json_is_array(items) || json_is_string(json_array_get(items, 0))) {
        add_port(wirer, link_of_tensor(wirer, items));
        return;
    }
    for (size_t i = 0; i < json_array_size(items); i++)
        add_ports(wirer, json_array_get(items, i));
}

/* An argument of a call, by position or else by name. NULL if it is absent or null. */
static json_t *argument(json_t *call, size_t position, json_t *keywords, const char *const *names)
{
    json_t *value = json_array_get(keras_items(json_object_get(call, "args")), position);
    for (; !value && *names; names++)
        value = json_object_get(keywords, *names);
    return json_is_null(value) ? NULL : value;
}

/* Keras 3 writes a call as its args and kwargs. Keras 2 lists the links of the first argument, and
 * ends each with the other arguments by name. */
static void read_call(struct wirer *wirer, struct node *node, json_t *call)
{
    if (json_is_array(call)) {
        json_t *link = json_is_string(json_array_get(call, 0)) ? call : json_array_get(call, 0);
        node->keywords = json_array_get(link, 3);
        add_ports(wirer, call);
    } else {
        node->keywords = json_object_get(call, "kwargs");
        node->argument_count = json_array_size(keras_items(json_object_get(call, "args")));
        add_ports(wirer, argument(call, 0, node->keywords, WORDS("inputs", "query", "sequences")));
    }
    node->input_count = port_count(wirer) - node->ports.first;
    json_t *value = argument(call, 1, node->keywords, WORDS("value"));
    json_t *key = argument(call, 2, node->keywords, WORDS("key"));
    if (value) {
        add_port(wirer, link_of_tensor(wirer, value));
        add_port(wirer, link_of_tensor(wirer, key ? key : value));
    }
}

static void note_build_shapes(struct wirer *wirer, const struct node *node)
{
    json_t *build = json_object_get(node->layer->entry, "build_config");
    json_t *shapes = json_object_get(build, "input_shape");
    if (wirer->ports.failed || node->layer->twin || node->layer->is_model)
        return;
    struct loose_port *ports = BUFFER_ITEMS(&wirer->ports, struct loose_port);
    if (node->input_count == 1)
        ports[node->ports.first].built_for = shapes;
    else if (node->input_count == item_count(shapes))
        for (size_t i = 0; i < node->input_count; i++)
            ports[node->ports.first + i].built_for = item_at(shapes, i);
}

/* In a chain, the first layer may declare the input that the config has no layer for. */
static void add_unlisted_input(struct wirer *wirer)
{
    const struct keras_layer *model = wirer->model;
    struct node input = {.is_input = true,
                         .declared = setting(model->children, "batch_input_shape")};
    if (!input.declared && !model->parent)
        input.declared = setting(model, "build_input_shape");
    BUFFER_PUSH(&wirer->nodes, input);
}

static bool is_input_layer(const struct keras_layer *layer)
{
    return layer->is_built_in && span_is(layer->class_name, "InputLayer");
}

/* A layer whose calls the config does not list gets one, with inputs only in a chain. */
static void add_nodes(struct wirer *wirer, const struct keras_layer *layer, struct wiring *inner)
{
    bool is_chained = is_chain(wirer->model);
    json_t *calls = is_chained ? NULL : json_object_get(layer->entry, "inbound_nodes");
    struct member *member = &wirer->members[layer - wirer->model->children];
    member->first_node = BUFFER_COUNT(&wirer->nodes, struct node);
    member->call_count = MAX(json_array_size(calls), 1);
    for (size_t i = 0; i < member->call_count; i++) {
        struct node node = {.layer = layer, .inner = inner, .ports.first = port_count(wirer)};
        if (is_input_layer(layer)) {
            node.is_input = true;
            node.declared = setting(layer, "batch_input_shape");
        } else if (is_chained) {
            add_port(wirer, (struct link){0});
            node.input_count = 1;
        } else if (json_array_size(calls)) {
            read_call(wirer, &node, json_array_get(calls, i));
        }
        node.ports.count = port_count(wirer) - node.ports.first;
        if (member->call_count == 1)
            note_build_shapes(wirer, &node);
        BUFFER_PUSH(&wirer->nodes, node);
    }
}

/* A port that leads nowhere may stand for several, so those after it are left out. */
static struct port_range add_model_ports(struct wirer *wirer, const char *key)
{
    struct port_range range = {.first = port_count(wirer)};
    add_ports(wirer, json_object_get(wirer->model->settings, key));
    for (size_t i = range.first; i < port_count(wirer); i++) {
        range.count++;
        if (!BUFFER_ITEMS(&wirer->ports, struct loose_port)[i].link.source)
            break;
    }
    return range;
}

/* In links of the older form, a model's calls count from 1 if it has made one of its own. A
 * functional model always has, and a Sequential only in Keras 2 and if it knew its input. */
static size_t node_of_link(const struct wirer *wirer, struct link link)
{
    if (!link.source)
        return NO_NODE;
    const struct member *member = &wirer->members[link.source - wirer->model->children];
    json_t *calls = json_object_get(link.source->entry, "inbound_nodes");
    bool is_keras3_chain = is_chain(link.source) && json_is_object(json_array_get(calls, 0));
    if (link.source->is_model && !link.shape && !member->counts_from_zero && !is_keras3_chain)
        link.call--;
    return link.call < member->call_count ? member->first_node + link.call : NO_NODE;
}

static void join_ports(const struct wirer *wirer, struct wiring *wiring)
{
    const struct loose_port *loose = BUFFER_ITEMS(&wirer->ports, struct loose_port);
    for (size_t i = 0; i < wiring->port_count; i++) {
        struct link link = loose[i].link;
        if (link.source && !link.shape && !link.call)
            wirer->members[link.source - wirer->model->children].counts_from_zero = true;
    }
    for (size_t i = 0; i < wiring->port_count; i++)
        wiring->ports[i] = (struct port){.node = node_of_link(wirer, loose[i].link),
                                         .output = loose[i].link.output,
                                         .recorded = loose[i].link.shape,
                                         .built_for = loose[i].built_for};
}

static void join_chain(struct wiring *wiring)
{
    for (size_t i = 1; i < wiring->node_count; i++) {
        struct port *port = &wiring->ports[wiring->nodes[i].ports.first];
        if (wiring->nodes[i].is_input)
            continue;
        port->node = i - 1;
        port->output = ONLY_OUTPUT;
    }
    wiring->ports[wiring->inputs.first] = (struct port){.node = 0};
    wiring->ports[wiring->outputs.first] =
        (struct port){.node = wiring->node_count - 1, .output = ONLY_OUTPUT};
}

/* A config lists a shared layer once, so its order is not that of the calls. Depth first. */
static bool order_nodes(struct wiring *wiring, struct error *error)
{
    struct visit {
        bool has_begun;
        size_t caller;
        size_t next_port;
    };
    AUTO(arena_free) struct arena scratch = {0};
    struct visit *visits = ARENA_NEW(&scratch, struct visit, wiring->node_count, error);
    if (!visits)
        return false;
    size_t done = 0;
    for (size_t start = 0; start < wiring->node_count; start++) {
        if (visits[start].has_begun)
            continue;
        visits[start] = (struct visit){.has_begun = true, .caller = NO_NODE};
        for (size_t at = start; at != NO_NODE;) {
            struct port_range ports = wiring->nodes[at].ports;
            if (visits[at].next_port == ports.count) {
                wiring->order[done++] = at;
                at = visits[at].caller;
                continue;
            }
            size_t source = wiring->ports[ports.first + visits[at].next_port++].node;
            if (source != NO_NODE && !visits[source].has_begun) {
                visits[source] = (struct visit){.has_begun = true, .caller = at};
                at = source;
            }
        }
    }
    return true;
}

static bool finish_wiring(struct wirer *wirer, struct wiring *wiring, struct arena *arena,
                          struct error *error)
{
    wiring->inputs = add_model_ports(wirer, "input_layers");
    wiring->outputs = add_model_ports(wirer, "output_layers");
    wiring->node_count = BUFFER_COUNT(&wirer->nodes, struct node);
    wiring->port_count = port_count(wirer);
    wiring->total += wiring->node_count + wiring->port_count;
    wiring->nodes = arena_adopt(arena, &wirer->nodes, error);
    wiring->order = ARENA_NEW(arena, size_t, wiring->node_count, error);
    wiring->ports = ARENA_NEW(arena, struct port, wiring->port_count, error);
    if (!wiring->nodes || !wiring->order || !wiring->ports || !buffer_ok(&wirer->ports, error))
        return false;
    join_ports(wirer, wiring);
    if (is_chain(wirer->model) && wirer->model->child_count)
        join_chain(wiring);
    return order_nodes(wiring, error);
}

/* The model that a layer is, or applies to each step; or NULL. */
static const struct keras_layer *model_within(const struct keras_layer *layer)
{
    while (is_time_distributed(layer))
        layer = layer->wrapped;
    return layer->is_model || is_chain(layer) ? layer : NULL;
}

/* Reading the config has bounded the depth. */
static struct wiring *wire(const struct keras_config *config, const struct keras_layer *model,
                           struct arena *arena, struct error *error)
{
    AUTO(wirer_free) struct wirer wirer = {.config = config, .model = model};
    struct wiring *wiring = ARENA_NEW(arena, struct wiring, 1, error);
    wirer.members = ARENA_NEW(arena, struct member, model->child_count, error);
    if (!wiring || !wirer.members)
        return NULL;
    if (is_chain(model) && model->child_count && !is_input_layer(model->children))
        add_unlisted_input(&wirer);
    for (size_t i = 0; i < model->child_count; i++) {
        const struct keras_layer *nested = model_within(&model->children[i]);
        struct wiring *inner = nested ? wire(config, nested, arena, error) : NULL;
        if ((nested && !inner) || !keep_going(error))
            return NULL;
        wiring->total += inner ? inner->total : 0;
        add_nodes(&wirer, &model->children[i], inner);
    }
    return finish_wiring(&wirer, wiring, arena, error) ? wiring : NULL;
}

const struct wiring *wire_model(const struct keras_config *config, struct arena *arena,
                                struct error *error)
{
    return wire(config, &config->root, arena, error);
}
