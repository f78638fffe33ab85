/* The calls of one model's layers, with what each takes from which. */
#pragma once

#include "formats/keras/config.h"

#define NO_NODE SIZE_MAX
#define ONLY_OUTPUT SIZE_MAX

/* One output of one call of a layer, as a config names it. */
struct link {
    const struct keras_layer *source; /* NULL if the value is no link */
    size_t call;
    size_t output;
    json_t *shape; /* which Keras 3 records beside it; or NULL */
};

/* Reads [layer, call, output], or a tensor of Keras 3 without its wrapping. */
struct link read_link(const struct keras_config *config, const struct keras_layer *model,
                      json_t *value);

/* A tensor that a call takes or that the model gives. */
struct port {
    size_t node;   /* that gives it; NO_NODE for a constant, or if the config does not tell */
    size_t output; /* or ONLY_OUTPUT */
    json_t *recorded;
    json_t *built_for; /* the shape of this input when the layer was first called; or NULL */
};

struct port_range {
    size_t first;
    size_t count;
};

/* One call of a layer, or an input of the model. */
struct node {
    const struct keras_layer *layer; /* NULL for an input that no layer stands for */
    struct wiring *inner;            /* of the model that the layer is or wraps; or NULL */
    bool is_input;
    json_t *declared; /* the shape of an input */
    struct port_range ports;
    size_t input_count; /* the ports of the first argument; a value and a key may follow */
    json_t *keywords;
    size_t argument_count;
};

struct wiring {
    struct node *nodes;
    size_t *order; /* of the nodes: each comes after those that it takes from */
    size_t node_count;
    struct port *ports;
    size_t port_count;
    struct port_range inputs;
    struct port_range outputs;
    size_t total; /* nodes and ports, with those of the nested models */
};

const struct wiring *wire_model(const struct keras_config *config, struct arena *arena,
                                struct error *error);

/* A built-in layer that applies the one within it to each step of a sequence. */
bool is_time_distributed(const struct keras_layer *layer);
