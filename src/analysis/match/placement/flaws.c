#include "analysis/match/placement/flaws.h"

#include "analysis/match/compare/sample.h"

#define SAMPLES 64

static struct reading read_beside(const struct weight *weight, const struct weight *other)
{
    struct shape shape = weight->tensor->shape;
    struct axes axes = axes_beside(&weight->hints, shape.rank, &other->hints);
    bool is_vector = weight->rank <= 1 || kind_is_vector(weight->hints.use.kind);
    if (!axes.count && is_vector && shape.rank <= MOST_NAMED_AXES) {
        axes.count = (uint8_t)shape.rank;
        memset(axes.of, AXIS_OUT, axes.count);
    }
    bool is_real = weight->elements == weight->tensor->elements;
    return reading_of(weight, is_real ? axes : (struct axes){0});
}

/* Gates and projections are told apart only if both models show them. A converter may have cut
 * some gates off a kernel. */
struct comparison comparison_of(const struct placing *placing, struct weight *weight,
                                const struct piece *piece)
{
    struct reading a = read_beside(weight, piece->host);
    struct reading b = read_beside(piece->host, weight);
    if (!a.gates || !b.gates || extent_of(&a).out != extent_of(&b).out) {
        a.gates = NULL;
        b.gates = NULL;
    }
    if (weight->elements == piece->host->elements && a.has_projections != b.has_projections) {
        a.has_projections = false;
        b.has_projections = false;
    }
    return (struct comparison){
        .placing = placing, .weight = weight, .piece = piece, .readings = {a, b}};
}

bool have_same_channels(const struct comparison *comparison)
{
    struct position a = extent_of(&comparison->readings[IN_A]);
    struct position b = extent_of(&comparison->readings[IN_B]);
    return a.in == b.in && a.out == b.out;
}

static uint64_t place_in_window(struct position position, struct position extent)
{
    return (position.window[0] * extent.window[1] + position.window[1]) * extent.window[2] +
           position.window[2];
}

static unsigned flaws_of_roles(struct position a, struct position b)
{
    bool is_one_backward =
        (a.direction == DIRECTION_BACKWARD) != (b.direction == DIRECTION_BACKWARD);
    unsigned bits = a.gate != b.gate ? FLAW_GATE : 0;
    if (is_one_backward)
        bits |= a.direction && b.direction ? FLAW_DIRECTION : FLAW_NO_DIRECTION;
    return bits | (projections_conflict(a.projection, b.projection) ? FLAW_PROJECTION : 0);
}

struct flaws find_flaws(const struct comparison *comparison)
{
    const struct reading *readings = comparison->readings;
    const struct piece *piece = comparison->piece;
    struct position extents[] = {extent_of(&readings[IN_A]), extent_of(&readings[IN_B])};
    struct position starts[] = {position_of(&readings[IN_A], piece->offsets[IN_A]),
                                position_of(&readings[IN_B], piece->offsets[IN_B])};
    struct flaws flaws = {0};
    if (starts[IN_A].in != starts[IN_B].in || starts[IN_A].out != starts[IN_B].out)
        flaws.bits |= FLAW_OFFSET;
    for (uint64_t i = 0; i < MIN(piece->elements, SAMPLES); i++) {
        uint64_t elements[2];
        piece_locate(piece, spread_sample(i, SAMPLES, piece->elements), elements);
        struct position a = position_of(&readings[IN_A], elements[IN_A]);
        struct position b = position_of(&readings[IN_B], elements[IN_B]);
        unsigned of_roles = flaws_of_roles(a, b);
        if (of_roles & (FLAW_GATE | FLAW_PROJECTION)) {
            flaws.worst[IN_A] = a;
            flaws.worst[IN_B] = b;
        }
        uint64_t ins[] = {a.in - starts[IN_A].in, b.in - starts[IN_B].in};
        uint64_t outs[] = {a.out - starts[IN_A].out, b.out - starts[IN_B].out};
        flaws.bits |= of_roles | (ins[IN_A] != ins[IN_B] ? FLAW_IN : 0) |
                      (outs[IN_A] != outs[IN_B] ? FLAW_OUT : 0);
        if (ins[IN_A] != outs[IN_B] || outs[IN_A] != ins[IN_B])
            flaws.bits |= FLAW_NOT_SWAPPED;
        if (place_in_window(a, extents[IN_A]) != place_in_window(b, extents[IN_B]))
            flaws.bits |= FLAW_WINDOW;
    }
    return flaws;
}

static bool is_sound_layout(void *context, struct pairing *pairing)
{
    struct comparison comparison = *(const struct comparison *)context;
    struct piece piece = {.host = pairing->b.weight,
                          .elements = pairing->a.elements,
                          .loops = pairing->layout.loops,
                          .depth = pairing->layout.depth};
    comparison.piece = &piece;
    return pairing_probe(pairing) < INFINITY &&
           !(find_flaws(&comparison).bits & ~FLAW_NOT_SWAPPED) && pairing_confirm_now(pairing);
}

bool fits_without_flaws(const struct comparison *comparison)
{
    struct comparison copy = *comparison;
    struct pairing pairing = {.a = whole_part(comparison->weight),
                              .b = whole_part(comparison->piece->host)};
    return is_kept(comparison->weight) && pairing.a.elements == pairing.b.elements &&
           layouts_walk(&pairing, (struct channel_counts){0}, is_sound_layout, &copy);
}
