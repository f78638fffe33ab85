/* A tile is a box whose rows are long in both models, so that reading it takes few calls. B's side
 * of it is read a slab at a time and put into A's order; A's slabs are then compared with that. */
#include "analysis/match/compare/confirm.h"

#include "analysis/match/compare/blocks.h"
#include "analysis/match/compare/box.h"
#include "analysis/match/compare/deviation.h"
#include "analysis/match/compare/rising.h"
#include "base/thread.h"

#define TILE_BYTES (16 * MIB)
#define SMALLEST_TILE_BYTES (512 * KIB) /* enough to be worth a job */
#define SLAB_BYTES (256 * KIB)          /* stays in a core's second cache */
#define SLAB_ROWS 32                    /* so that it fills whole lines of the tile */

struct tiling {
    struct pairing *pairing;
    const struct part *parts[2];
    struct loop_order orders[2];
    struct box whole;
    struct per_loop tile;
    struct per_loop slabs[2];
    pthread_mutex_t lock;
    bool measures_all;
    atomic_bool failed;
};

static uint64_t first_element(const struct tiling *tiling, int side, const struct box *box)
{
    const struct layout *layout = &tiling->pairing->layout;
    uint64_t element = tiling->parts[side]->offset;
    for (int i = 0; i < layout->depth; i++)
        element += box->start.on[i] * layout->loops[i].strides[side];
    return element;
}

/* Reads one side's elements of the box, packed in that side's order. */
static bool read_box(const struct tiling *tiling, int side, const struct box *box, char *out)
{
    const struct part *part = tiling->parts[side];
    const struct loop_order *order = &tiling->orders[side];
    struct per_loop run = unit_size();
    uint64_t length = 1;
    for (int i = 0; i < order->depth; i++) {
        int loop = order->loops[i];
        if (tiling->pairing->layout.loops[loop].strides[side] != length)
            break;
        run.on[loop] = box->size.on[loop];
        length *= run.on[loop];
    }
    for (uint64_t n = 0, count = box_count_parts(box, &run, order->depth); n < count; n++) {
        struct box row = box_part(box, &run, order, n);
        uint64_t first = first_element(tiling, side, &row);
        void *to = out + n * length * part_element_size(part);
        bool is_read = part_is_plain(part) ? weight_read_stored(part->weight, first, length, to)
                                           : part_read(part, first, length, to);
        if (!is_read)
            return false;
    }
    return true;
}

static bool gather_b(const struct tiling *tiling, const struct box *tile, char *slab, char *out)
{
    const struct loop_order *order = &tiling->orders[1];
    if (memcmp(order, &tiling->orders[0], sizeof *order) == 0)
        return read_box(tiling, 1, tile, out);
    uint64_t count = box_count_parts(tile, &tiling->slabs[1], order->depth);
    for (uint64_t n = 0; n < count; n++) {
        struct box box = box_part(tile, &tiling->slabs[1], order, n);
        if (!read_box(tiling, 1, &box, slab))
            return false;
        box_scatter(&box, slab, order, tile, out, part_element_size(tiling->parts[1]));
    }
    return true;
}

static bool compare_a(const struct tiling *tiling, const struct box *tile, char *slab,
                      const char *b_elements, struct deviation *sum)
{
    const struct loop_order *order = &tiling->orders[0];
    struct per_loop unit = unit_size();
    uint64_t count = box_count_parts(tile, &tiling->slabs[0], order->depth);
    for (uint64_t n = 0; n < count; n++) {
        struct box box = box_part(tile, &tiling->slabs[0], order, n);
        uint64_t elements = size_elements(&box.size, order->depth);
        if (!read_box(tiling, 0, &box, slab))
            return false;
        struct deviation part =
            deviation_between(tiling->pairing, slab, b_elements, elements, tiling->measures_all);
        struct box worst = box_part(&box, &unit, order, part.at);
        part.at = first_element(tiling, 0, &worst);
        deviation_add(sum, part);
        b_elements += elements * part_element_size(tiling->parts[1]);
    }
    return true;
}

static uint64_t slab_bytes(const struct tiling *tiling, int side)
{
    return size_elements(&tiling->slabs[side], tiling->orders[side].depth) *
           part_element_size(tiling->parts[side]);
}

static void compare_tile(void *context, size_t n)
{
    struct tiling *tiling = context;
    struct workspace *work = tiling->parts[0]->weight->work;
    if (tiling->failed)
        return;
    struct box tile = box_part(&tiling->whole, &tiling->tile, &tiling->orders[0], n);
    uint64_t elements = size_elements(&tile.size, tiling->orders[0].depth);
    AUTO(free_pointer) char *slab = malloc(MAX(slab_bytes(tiling, 0), slab_bytes(tiling, 1)));
    AUTO(free_pointer) char *b_elements = malloc(elements * part_element_size(tiling->parts[1]));
    struct deviation sum = {0};
    struct error error;
    if (!slab || !b_elements) {
        (void)fail_memory(&error);
        workspace_fail(work, &error);
    } else if (!gather_b(tiling, &tile, slab, b_elements) ||
               !compare_a(tiling, &tile, slab, b_elements, &sum)) {
        tiling->failed = true;
    }
    if (!tiling->measures_all)
        work->options.progress->done += weight_bytes(tiling->parts[0]->weight, elements);
    HOLD(&tiling->lock);
    deviation_add(&tiling->pairing->deviation, sum);
}

static void choose_sizes(struct tiling *tiling)
{
    const struct per_loop *whole = &tiling->whole.size;
    const struct loop_order *orders = tiling->orders;
    size_t a_size = part_element_size(tiling->parts[0]);
    size_t b_size = part_element_size(tiling->parts[1]);
    uint64_t most = TILE_BYTES / b_size;
    uint64_t row = (uint64_t)sqrt((double)most) / SMALLEST_GROUP * SMALLEST_GROUP;
    tiling->tile = unit_size();
    tiling->slabs[0] = unit_size();
    tiling->slabs[1] = unit_size();
    size_lengthen(&tiling->tile, whole, &orders[0], row);
    size_lengthen(&tiling->tile, whole, &orders[1], row);
    size_fill(&tiling->tile, whole, &orders[0], SMALLEST_TILE_BYTES / b_size);
    size_fill(&tiling->slabs[0], &tiling->tile, &orders[0], SLAB_BYTES / a_size);
    size_lengthen(&tiling->slabs[1], &tiling->tile, &orders[0], SLAB_ROWS);
    size_fill(&tiling->slabs[1], &tiling->tile, &orders[1], SLAB_BYTES / b_size);
}

static void compare_tiles(struct tiling *tiling)
{
    tiling->pairing->deviation = (struct deviation){0};
    workspace_run(tiling->parts[0]->weight->work,
                  box_count_parts(&tiling->whole, &tiling->tile, tiling->orders[0].depth),
                  compare_tile, tiling);
}

bool pairing_confirm(struct pairing *pairing)
{
    const struct layout *layout = &pairing->layout;
    struct tiling tiling = {.pairing = pairing,
                            .parts = {&pairing->a, &pairing->b},
                            .orders = {loop_order_of(layout, 0), loop_order_of(layout, 1)},
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    pairing->deviation = (struct deviation){0};
    if (!pairing->a.elements)
        return true;
    for (int i = 0; i < layout->depth; i++)
        tiling.whole.size.on[i] = layout->loops[i].length;
    choose_sizes(&tiling);
    compare_tiles(&tiling);
    tiling.measures_all =
        pairing->deviation.largest > 0 && pairing->deviation.measured < pairing->deviation.compared;
    if (tiling.measures_all)
        compare_tiles(&tiling);
    if (pairing->deviation.compared != pairing->a.elements)
        pairing->deviation = (struct deviation){0};
    if (pairing_has_blocks(pairing))
        judge_whole_error(pairing);
    return pairing->deviation.compared && !pairing->deviation.differing;
}

static void confirm_one(void *pairings, size_t n)
{
    pairing_confirm(&((struct pairing *)pairings)[n]);
}

size_t pairings_confirm(struct workspace *work, struct buffer *list)
{
    struct pairing *pairings = BUFFER_ITEMS(list, struct pairing);
    size_t count = workspace_buffer_ok(work, list) ? BUFFER_COUNT(list, struct pairing) : 0;
    for (size_t i = 0; i < count; i++)
        work->options.progress->total += weight_bytes(pairings[i].a.weight, pairings[i].a.elements);
    workspace_run(work, count, confirm_one, pairings);
    return work->failed ? 0 : count;
}
