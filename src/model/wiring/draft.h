/* A model's wiring while it is being worked out. */
#pragma once

#include "model/layers.h"
#include "model/uses/flow.h"
#include "model/wiring.h"

struct wiring_draft {
    struct wiring *wiring;
    struct arena *arena;
    struct error *error;
    struct buffer layers;
    struct buffer nodes;
};

/* Each of these starts with a draft that has only NO_LAYER and NO_NODE. */
bool wire_layers(struct wiring_draft *draft, const struct layers *layers);
bool wire_graph(struct wiring_draft *draft, const struct model *model);

/* Adds what names tell of the tensors, where a config or a graph has not. */
bool wire_names(struct wiring_draft *draft, const struct model *model);

bool name_sites(struct wiring_draft *draft, const struct model *model);

/* A bit that sets any other arrangement of feature maps apart from the two orders. */
#define UNNAMED_ARRANGEMENT 4U

/* These take a step of a flow that is an op on data, and the maps that it is given. */
struct feature_maps maps_after_step(struct flow *flow, uint32_t number,
                                    const struct operation *operation, struct feature_maps maps);
void note_applications(struct wiring *wiring, const struct flow *flow, uint32_t number,
                       const struct operation *operation, struct feature_maps maps);

/* For maps whose channels have gone where smfs cannot follow them. */
static inline void lose_order(struct feature_maps *maps)
{
    maps->order = CHANNELS_UNKNOWN;
    maps->were_moved = true;
}

/* For a node with several inputs: the maps with more channels, once they have met the others. */
struct feature_maps maps_after_meeting(struct feature_maps first, struct feature_maps other);

/* For a vector of that length that is applied to the maps. */
enum along along_of(struct feature_maps maps, uint64_t length, bool is_on_last_axis);

/* What a layer of a graph is to an attention. */
struct attention_part {
    enum projection projection;
    bool fuses_in_order; /* it makes several, and the graph takes the earlier from lower indexes */
    struct slicing slicing;
};

/* These fill in an array that has an item for each layer of a flow. */
bool find_projections(struct flow *flow, struct attention_part *parts);
void find_epsilons(struct flow *flow, struct wired_layer *layers);

struct cell_gates {
    const char *order; /* as in a convention; or NULL */
    bool lacks_sigmoid;
};

/* For the recurrent layers that a graph spells out. The texts lie in the arena. */
bool find_gates(struct flow *flow, struct cell_gates *cells, struct arena *arena);
