/* A diagram while it is being drawn, when boxes may still be merged. */
#pragma once

#include "model/diagram/diagram.h"

#define NO_BOX 0

struct draft {
    struct box box;
    uint32_t merged_into; /* or NO_BOX */
    bool is_trailer;      /* it may become the activation of the box before it */
};

/* A failure is left in the buffers. */
struct sketch {
    struct arena *arena; /* of the diagram */
    struct error *error;
    struct buffer drafts; /* the first is NO_BOX */
    struct buffer arrows;
    struct buffer weights;
};

struct sketch sketch_start(struct arena *arena, struct error *error);
void sketch_free(struct sketch *sketch);

static inline size_t sketch_count(const struct sketch *sketch)
{
    return BUFFER_COUNT(&sketch->drafts, struct draft);
}

static inline struct draft *sketch_at(const struct sketch *sketch, uint32_t number)
{
    return &BUFFER_ITEMS(&sketch->drafts, struct draft)[number];
}

/* Returns its number. */
uint32_t sketch_add(struct sketch *sketch, struct box box);

/* Passes over NO_BOX. */
void sketch_connect(struct sketch *sketch, uint32_t from, uint32_t to);

/* `order` sorts the weights of a box, and tells those apart that look alike. */
void sketch_add_weight(struct sketch *sketch, uint32_t box, uint64_t order,
                       struct box_weight weight);

void sketch_merge(struct sketch *sketch, uint32_t box, uint32_t into);

/* The box that it has been merged into, or itself. */
uint32_t sketch_find(const struct sketch *sketch, uint32_t box);

/* Moves the text into the diagram's arena. */
struct span sketch_keep(struct sketch *sketch, struct buffer *text);

/* If the sketch has outputs, it leaves out the boxes that lead to none. */
const struct diagram *sketch_finish(struct sketch *sketch);

/* of_layers.c and of_graph.c */
bool sketch_layers(struct sketch *sketch, const struct model *model);
bool sketch_graph(struct sketch *sketch, const struct model *model);
