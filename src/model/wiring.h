/* Where in a model each tensor serves: in which layer, as which part of it, and after what. It adds
 * to the uses what it takes to tell whether two models are built alike. */
#pragma once

#include "model/use.h"

#define NO_NODE 0
#define NO_LAYER 0

enum projection {
    PROJECTION_NONE,
    PROJECTION_QUERY,
    PROJECTION_KEY,
    PROJECTION_VALUE,
    PROJECTION_OUTPUT,
    PROJECTION_GATE, /* these two are of a gated MLP, and those above of an attention */
    PROJECTION_UP,
};

/* Of a recurrent layer. One that has no second direction, and reads its input in order, has none.
 */
enum direction {
    DIRECTION_NONE,
    DIRECTION_FORWARD,
    DIRECTION_BACKWARD,
};

/* Whether a GRU resets its state before its recurrent kernel takes it, or resets the result. */
enum reset_place {
    RESET_UNKNOWN,
    RESET_BEFORE,
    RESET_AFTER,
};

/* What an op that is no layer does to data with a tensor. */
enum effect {
    EFFECT_UNKNOWN,
    EFFECT_ADDS,
    EFFECT_SUBTRACTS,
    EFFECT_MULTIPLIES,
    EFFECT_DIVIDES,
    EFFECT_PREPENDS,
    EFFECT_APPENDS,
};

/* The axis of a convolution's result along which a vector is applied. */
enum along {
    ALONG_UNKNOWN,
    ALONG_CHANNELS,
    ALONG_SPACE,
};

/* How the first op that takes a tensor applies it. */
struct application {
    enum effect effect;
    enum along along;
    enum reset_place reset_place;
    bool is_direct;  /* a graph hands it to that op with its values unchanged */
    bool has_factor; /* by which the op multiplies it, and which is not 1 */
    float factor;
};

/* How a graph takes queries, keys and values out of the result of one layer. */
struct slicing {
    bool is_out_of_order;
    uint32_t run; /* how many numbers of one lie together */
};

/* Whatever is zero is not known. */
struct site {
    uint32_t layer;
    enum projection projection;
    enum direction direction;
    enum rotary_order rotary_order;
    struct application application;
    const char *gates;      /* as in a convention; or the only one that the tensor holds */
    struct span name;       /* as it most likely was in the source, with dots between its parts */
    bool lacks_sigmoid;     /* a graph shows its gates to have another activation */
    bool has_given_name;    /* that a person chose, rather than a converter */
    bool fuses_in_order;    /* the graph, or a name such as "qkv", shows its projections in order */
    bool interleaves_heads; /* its name is for a query, a key and a value of each head in turn */
    bool is_head;           /* its name says that it gives the logits */
    bool holds_positions;   /* its name says that it is a table of them */
    bool is_rearranged;     /* for one processor, in an order that smfs does not know */
    bool is_shared;         /* other layers take the tensor too */
};

/* What a convolution gives, as it lies in memory. Reshaping it changes nothing of that. */
struct feature_maps {
    uint64_t channels; /* 0 if the data is none such */
    enum channel_order order;
    enum channel_order first_order; /* in which the convolution gave them */
    uint32_t
        arrangement; /* their order, or a hash of the transpositions, if no other op moves them */
    bool were_moved; /* the model has transposed them, or joined them to something */
    bool has_more;   /* a graph has joined them to something, so `channels` may be too few */
    bool may_be_reshaped;
    /* The channels of maps that were reshaped and then met other data; or 0. */
    uint64_t mixed_channels;
};

static inline struct feature_maps feature_maps_of(uint64_t channels, enum channel_order order)
{
    return (struct feature_maps){
        .channels = channels, .order = order, .first_order = order, .arrangement = order};
}

/* Whether so many features, side by side, may hold several positions of the maps. */
static inline bool maps_are_flattened_to(struct feature_maps maps, uint64_t features)
{
    return maps.may_be_reshaped && maps.channels > 1 && features > maps.channels;
}

struct wired_layer {
    uint32_t node;  /* its first; NO_NODE if only names show the layer */
    double epsilon; /* of a normalization; 0 if none is recorded */
    struct feature_maps input;
    struct slicing slicing;
    struct sliding sliding; /* of a convolution in a graph */
    struct span module;     /* that it was exported from; or empty */
};

/* An output of the model. Converters keep its name, or else call it by its number. */
struct wired_output {
    struct span name;
    uint32_t number; /* from 1; or 0 */
};

/* A step of a graph, or a layer of a config. */
struct wired_node {
    const uint32_t *inputs; /* earlier nodes; NO_NODE for one that is not known */
    uint32_t input_count;
    uint32_t layer;
    struct wired_output output; /* that it gives; its name is empty if there is none */
    bool has_kernel;
    bool activates;
    bool joins;    /* it puts its inputs side by side */
    bool is_loose; /* what it gives may depend on only some of its inputs */
    bool is_open;  /* it may have inputs that are not recorded */
};

struct wiring {
    const struct uses *uses;
    struct site *sites;               /* by use_number */
    const struct wired_layer *layers; /* the first is NO_LAYER */
    size_t layer_count;
    const struct wired_node *nodes; /* the first is NO_NODE */
    size_t node_count;
    bool is_from_config; /* the nth of the model's layers is then layer and node n + 1 */
};

/* Worked out on first use. A graph or config that is damaged leaves what the names tell. */
const struct wiring *model_wiring(const struct model *model, struct error *error);

static inline struct site *site_of(const struct wiring *wiring, const struct tensor *tensor)
{
    return &wiring->sites[use_number(wiring->uses, tensor)];
}

/* False only if the model shows that what one layer gives does not get to the other, or only
 * through an activation or a further kernel. Either may be NO_LAYER. */
bool layer_may_feed(const struct wiring *wiring, uint32_t from, uint32_t to);

/* Whether it takes the results of several nodes. */
bool node_merges(const struct wired_node *node);

enum forerunner {
    FORERUNNER_UNKNOWN,
    FORERUNNER_KERNEL,
    FORERUNNER_ACTIVATION,
};

/* Which of the two the node's input has been through last. */
enum forerunner forerunner_of(const struct wiring *wiring, uint32_t node);

static inline bool projections_conflict(enum projection a, enum projection b)
{
    return a && b && a != b && (a >= PROJECTION_GATE) == (b >= PROJECTION_GATE);
}

const char *projection_name(enum projection projection);
