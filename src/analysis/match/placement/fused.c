/* A weight that is called "qkv" has its queries first, and one called "gate_up" its gate. */
#include "analysis/match/placement/placement.h"

struct fused_part {
    const struct weight *whole;
    enum projection projection;
    uint64_t offset;
    struct weight *of_a;
};

static int part_order(const void *a, const void *b)
{
    const struct fused_part *first = a;
    const struct fused_part *second = b;
    if (first->whole != second->whole)
        return ORDER((uintptr_t)first->whole, (uintptr_t)second->whole);
    return ORDER(first->offset, second->offset);
}

static void add_part(struct buffer *parts, struct weight *weight, const struct piece *piece)
{
    bool is_joined = piece->elements == weight->elements;
    const struct weight *member = is_joined ? weight : piece->host;
    struct fused_part part = {.whole = is_joined ? piece->host : weight,
                              .projection = member->hints.site.projection,
                              .offset = piece->offsets[is_joined ? IN_B : IN_A],
                              .of_a = weight};
    if (piece->varies && part.projection && !member->has_double &&
        part.whole->hints.site.fuses_in_order && part.whole->rank <= member->rank &&
        part.whole->elements > member->elements)
        BUFFER_PUSH(parts, part);
}

/* For a weight that is fused in both models, and has arrived as it was. */
static void compare_slicings(const struct placing *placing, struct weight *weight)
{
    const struct weight *host = weight->partners[0];
    struct slicing own = layer_of(placing, weight)->slicing;
    struct slicing other = layer_of(placing, host)->slicing;
    bool is_reordered = (weight->hints.site.fuses_in_order && other.is_out_of_order) ||
                        (own.is_out_of_order && host->hints.site.fuses_in_order);
    if (is_reordered && !is_by_name(weight) && !is_by_name(host))
        misplace(
            weight,
            "B takes queries, keys and values from other parts of its result; slice it as A does");
    else if (own.run && other.run && own.run != other.run)
        leave_open(weight, "B divides its result into heads and projections in another way");
}

void check_fused_order(const struct placing *placing)
{
    AUTO(buffer_free) struct buffer list = {0};
    const struct model_side *a = placing->sides[IN_A];
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        if (is_kept(weight) && weight->piece_count == 1 && !weight->has_double &&
            weight->elements == weight->partners[0]->elements)
            compare_slicings(placing, weight);
        for (size_t i = 0; has_passed(weight) && i < weight->piece_count; i++)
            add_part(&list, weight, &weight->pieces[i]);
    }
    struct fused_part *parts = BUFFER_ITEMS(&list, struct fused_part);
    size_t count =
        workspace_buffer_ok(placing->work, &list) ? BUFFER_COUNT(&list, struct fused_part) : 0;
    sort_items(parts, count, sizeof *parts, part_order);
    for (size_t i = 1; i < count; i++) {
        if (parts[i].whole != parts[i - 1].whole || parts[i].projection >= parts[i - 1].projection)
            continue;
        const char *reason =
            workspace_printf(placing->work, "the %s lies before the %s in %s; swap the two",
                             projection_name(parts[i - 1].projection),
                             projection_name(parts[i].projection), parts[i].whole->path.data);
        misplace(parts[i - 1].of_a, reason);
        misplace(parts[i].of_a, reason);
    }
}
