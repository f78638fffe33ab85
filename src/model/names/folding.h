/* Many names written as one, in the shell's braces: "layers.{0..31}.mlp.{gate,up}_proj.weight".
 * Names fold where they differ in one word or number, and all that follows those is alike. */
#pragma once

#include "base/arena.h"

struct foldable {
    struct span name;
    const void *item; /* the caller's own */
};

struct folded_name {
    struct span text;
    const struct foldable *members; /* in natural order */
    size_t count;
};

/* In natural order. The members of each name are followed by those of the next. */
struct folded_names {
    const struct folded_name *items;
    size_t count;
};

/* Orders items by what a line shows of them. Only those that it finds equal share a line. */
typedef int item_order(const void *a, const void *b);

/* Rearranges the foldables, which the result points into. Without an order, all are alike. */
bool fold_names(struct foldable *foldables, size_t count, item_order *order,
                struct folded_names *folded, struct arena *arena, struct error *error);
