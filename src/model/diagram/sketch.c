#include "model/diagram/sketch.h"

struct placed_weight {
    uint32_t box;
    uint64_t order;
    struct box_weight weight;
};

struct sketch sketch_start(struct arena *arena, struct error *error)
{
    struct sketch sketch = {.arena = arena, .error = error};
    sketch_add(&sketch, (struct box){0});
    return sketch;
}

void sketch_free(struct sketch *sketch)
{
    buffer_free(&sketch->drafts);
    buffer_free(&sketch->arrows);
    buffer_free(&sketch->weights);
}

uint32_t sketch_add(struct sketch *sketch, struct box box)
{
    struct draft draft = {.box = box};
    BUFFER_PUSH(&sketch->drafts, draft);
    return sketch->drafts.failed ? NO_BOX : (uint32_t)sketch_count(sketch) - 1;
}

void sketch_connect(struct sketch *sketch, uint32_t from, uint32_t to)
{
    struct arrow arrow = {.from = from, .to = to};
    if (from && to && from != to)
        BUFFER_PUSH(&sketch->arrows, arrow);
}

void sketch_add_weight(struct sketch *sketch, uint32_t box, uint64_t order,
                       struct box_weight weight)
{
    struct placed_weight placed = {.box = box, .order = order, .weight = weight};
    BUFFER_PUSH(&sketch->weights, placed);
}

uint32_t sketch_find(const struct sketch *sketch, uint32_t box)
{
    uint32_t root = box;
    while (sketch_at(sketch, root)->merged_into)
        root = sketch_at(sketch, root)->merged_into;
    while (box != root) {
        uint32_t next = sketch_at(sketch, box)->merged_into;
        sketch_at(sketch, box)->merged_into = root;
        box = next;
    }
    return root;
}

void sketch_merge(struct sketch *sketch, uint32_t box, uint32_t into)
{
    box = sketch_find(sketch, box);
    into = sketch_find(sketch, into);
    if (box && box != into)
        sketch_at(sketch, box)->merged_into = into;
}

struct span sketch_keep(struct sketch *sketch, struct buffer *text)
{
    struct span kept = buffer_span(text);
    bool is_kept = !text->failed && arena_keep(sketch->arena, &kept, sketch->error);
    sketch->drafts.failed |= !is_kept;
    text->size = 0;
    return is_kept ? kept : SPAN("");
}

static int arrow_order(const void *a, const void *b)
{
    const struct arrow *first = a;
    const struct arrow *second = b;
    return first->to != second->to ? ORDER(first->to, second->to)
                                   : ORDER(first->from, second->from);
}

/* Points the arrows at what their boxes have become, and sorts them by where they end. */
static size_t settle_arrows(struct sketch *sketch)
{
    struct arrow *arrows = BUFFER_ITEMS(&sketch->arrows, struct arrow);
    size_t count = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&sketch->arrows, struct arrow); i++) {
        struct arrow arrow = {.from = sketch_find(sketch, arrows[i].from),
                              .to = sketch_find(sketch, arrows[i].to)};
        if (arrow.from != arrow.to)
            arrows[count++] = arrow;
    }
    sort_items(arrows, count, sizeof *arrows, arrow_order);
    count = drop_repeats(arrows, count, sizeof *arrows, arrow_order);
    sketch->arrows.size = count * sizeof *arrows;
    return count;
}

struct degree {
    uint32_t in;
    uint32_t out;
    uint32_t first_arrow; /* of those that end here */
};

static struct degree *count_arrows(struct sketch *sketch, struct arena *scratch)
{
    struct degree *degrees = ARENA_NEW(scratch, struct degree, sketch_count(sketch), sketch->error);
    size_t count = settle_arrows(sketch);
    const struct arrow *arrows = BUFFER_ITEMS(&sketch->arrows, struct arrow);
    for (uint32_t i = 0; degrees && i < count; i++) {
        degrees[arrows[i].from].out++;
        if (!degrees[arrows[i].to].in++)
            degrees[arrows[i].to].first_arrow = i;
    }
    return degrees;
}

/* An activation goes into the box before it, if nothing else takes what that gives. */
static void fold_trailers(struct sketch *sketch, const struct degree *degrees)
{
    const struct arrow *arrows = BUFFER_ITEMS(&sketch->arrows, struct arrow);
    for (uint32_t i = 1; i < sketch_count(sketch); i++) {
        const struct draft *trailer = sketch_at(sketch, i);
        if (!trailer->is_trailer || degrees[i].in != 1)
            continue;
        uint32_t from = arrows[degrees[i].first_arrow].from;
        struct draft *before = sketch_at(sketch, from);
        if (degrees[from].out != 1 || before->box.kind == BOX_INPUT || before->is_trailer ||
            before->box.activation.size)
            continue;
        before->box.activation =
            trailer->box.activation.size ? trailer->box.activation : trailer->box.title;
        before->box.gives_output |= trailer->box.gives_output;
        sketch_merge(sketch, i, from);
    }
}

/* Returns for each box one more than its number in the diagram, or 0 if it is left out. */
static uint32_t *choose_boxes(struct sketch *sketch, const struct degree *degrees,
                              struct arena *scratch)
{
    const struct arrow *arrows = BUFFER_ITEMS(&sketch->arrows, struct arrow);
    uint32_t *numbers = ARENA_NEW(scratch, uint32_t, sketch_count(sketch), sketch->error);
    uint32_t *waiting = ARENA_NEW(scratch, uint32_t, sketch_count(sketch), sketch->error);
    if (!numbers || !waiting)
        return NULL;
    size_t count = 0;
    for (uint32_t i = 1; i < sketch_count(sketch); i++)
        if (sketch_at(sketch, i)->box.kind == BOX_OUTPUT)
            waiting[count++] = i;
    bool has_outputs = count;
    while (count) {
        uint32_t box = waiting[--count];
        for (uint32_t n = 0; n < degrees[box].in; n++) {
            uint32_t from = arrows[degrees[box].first_arrow + n].from;
            if (!numbers[from])
                waiting[count++] = from;
            numbers[from] = 1;
        }
    }
    for (uint32_t i = 1, next = 1; i < sketch_count(sketch); i++) {
        const struct draft *draft = sketch_at(sketch, i);
        bool is_kept = numbers[i] || !has_outputs || draft->box.kind == BOX_OUTPUT;
        numbers[i] = is_kept && !draft->merged_into ? next++ : 0;
    }
    return numbers;
}

static int weight_order(const void *a, const void *b)
{
    const struct placed_weight *first = a;
    const struct placed_weight *second = b;
    return first->box != second->box ? ORDER(first->box, second->box)
                                     : ORDER(first->order, second->order);
}

static bool give_weights(struct sketch *sketch)
{
    struct placed_weight *placed = BUFFER_ITEMS(&sketch->weights, struct placed_weight);
    size_t count = BUFFER_COUNT(&sketch->weights, struct placed_weight);
    for (size_t i = 0; i < count; i++)
        placed[i].box = sketch_find(sketch, placed[i].box);
    sort_items(placed, count, sizeof *placed, weight_order);
    count = drop_repeats(placed, count, sizeof *placed, weight_order);
    struct box_weight *weights = ARENA_NEW(sketch->arena, struct box_weight, count, sketch->error);
    for (size_t i = 0; weights && i < count; i++) {
        struct box *box = &sketch_at(sketch, placed[i].box)->box;
        weights[i] = placed[i].weight;
        if (!box->weight_count++)
            box->weights = &weights[i];
    }
    return weights;
}

static const struct diagram *copy_chosen(struct sketch *sketch, const uint32_t *numbers)
{
    const struct arrow *drawn = BUFFER_ITEMS(&sketch->arrows, struct arrow);
    size_t drawn_count = BUFFER_COUNT(&sketch->arrows, struct arrow);
    struct diagram *diagram = ARENA_NEW(sketch->arena, struct diagram, 1, sketch->error);
    struct box *boxes = ARENA_NEW(sketch->arena, struct box, sketch_count(sketch), sketch->error);
    struct arrow *arrows = ARENA_NEW(sketch->arena, struct arrow, drawn_count, sketch->error);
    if (!diagram || !boxes || !arrows)
        return NULL;
    *diagram = (struct diagram){.boxes = boxes, .arrows = arrows};
    for (uint32_t i = 1; i < sketch_count(sketch); i++)
        if (numbers[i])
            boxes[diagram->box_count++] = sketch_at(sketch, i)->box;
    for (size_t i = 0; i < drawn_count; i++)
        if (numbers[drawn[i].from] && numbers[drawn[i].to])
            arrows[diagram->arrow_count++] =
                (struct arrow){.from = numbers[drawn[i].from] - 1, .to = numbers[drawn[i].to] - 1};
    return diagram;
}

const struct diagram *sketch_finish(struct sketch *sketch)
{
    AUTO(arena_free) struct arena scratch = {0};
    if (!buffer_ok(&sketch->drafts, sketch->error) || !buffer_ok(&sketch->arrows, sketch->error) ||
        !buffer_ok(&sketch->weights, sketch->error))
        return NULL;
    const struct degree *degrees = count_arrows(sketch, &scratch);
    if (!degrees)
        return NULL;
    fold_trailers(sketch, degrees);
    degrees = count_arrows(sketch, &scratch);
    const uint32_t *numbers = degrees ? choose_boxes(sketch, degrees, &scratch) : NULL;
    return numbers && give_weights(sketch) ? copy_chosen(sketch, numbers) : NULL;
}
