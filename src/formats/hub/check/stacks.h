/* The layers of each stack, for the rules that compare a layer with its peers. */
#pragma once

#include "formats/hub/check/layers.h"

/* Other layers that it takes to show the rule for a weight of an unfamiliar name. */
#define FEWEST_ALIKE 3

/* A run of the section's weights. */
struct layer {
    struct stacked_layer place;
    const struct tensor_path *items;
    size_t count;
    size_t prefix_size; /* of "model.layers.7." */
    bool has_experts;
};

struct stack {
    const struct section *section;
    const struct layer *layers;
    size_t count;
};

typedef bool stack_rule(const struct section_check *check, const struct stack *stack,
                        struct error *error);

bool check_each_stack(const struct section_check *check, stack_rule *rule, struct error *error);

static inline struct span name_at(const struct layer *layer, size_t i)
{
    return span_from(layer->items[i].path, layer->prefix_size);
}

/* Leaves the name of the module. False unless it was that of a weight or a bias. */
static inline bool strip_parameter(struct span *name)
{
    return span_strip_suffix(name, ".weight") || span_strip_suffix(name, ".bias");
}

/* Whether every block of a transformer has that module if one has. */
bool is_usual_module(struct span module);

/* The layer's tensor whose name is `start` and then `ending`, or NULL. */
const struct tensor *find_weight(const struct layer *layer, struct span start, const char *ending);

size_t peer_count(const struct stack *stack);
const struct layer *peer_at(const struct stack *stack, const struct layer *layer, size_t i);

/* A hybrid's config has lists with an entry for each layer, such as layer_types. */
bool is_stated_to_differ(const struct stack *stack, const struct layer *a, const struct layer *b);
