#include "analysis/match/compare/loss.h"

#include "analysis/match/compare/blocks.h"
#include "base/limits.h"

#include <inttypes.h>

#define BLOCK 2048
#define PROBES 8

/* Relative errors. Four bits cost a matrix about 0.1, and eight bits 0.01. */
#define WIPED_OUT 0.7
#define BLOCKS_WIPED_OUT 0.9 /* one or two bits cost up to 0.8, and have been asked for */
#define COARSE_MATRIX 0.25
#define COARSE_VECTOR 0.05
#define COARSE_IN_32_BITS                                                                          \
    0.005 /* a bias has the step of its input, so that was calibrated too wide */

/* Errors in a bias that count. Training leaves some as mere noise around zero. */
#define NOTICEABLE_BIAS 2e-3
#define LARGE_BIAS 1e-2

/* Training kills channels, and whole layers, which may then round to zero. */
#define DEAD_LAYER 1e-12
#define DEAD_BESIDE_LARGEST 1e-5
#define LIVE_BESIDE_USUAL 0.125

static double relative_error(const struct deviation *deviation)
{
    return deviation->squared_error ? sqrt(deviation->squared_error / deviation->squared_size) : 0;
}

struct loss loss_of(const struct deviation *deviation, const struct weight *host, bool is_vector)
{
    double relative = relative_error(deviation);
    bool has_32_bits =
        host && weight_is_quantized(host) && weight_element_size(host) >= sizeof(int32_t);
    double coarse = !is_vector ? COARSE_MATRIX : has_32_bits ? COARSE_IN_32_BITS : COARSE_VECTOR;
    bool counts = deviation->largest > (is_vector ? NOTICEABLE_BIAS : DEAD_LAYER) &&
                  !deviation->needs_tolerance;
    return (struct loss){.is_measured = deviation->compared,
                         .relative = relative,
                         .is_coarse = counts && relative > coarse};
}

/* For a pairing that has all of A's weight. */
static bool is_lost(const struct pairing *pairing, uint64_t element)
{
    uint64_t in_b = pairing->b.offset;
    for (int i = 0; i < pairing->layout.depth; i++) {
        const struct loop *loop = &pairing->layout.loops[i];
        in_b += element / loop->strides[0] % loop->length * loop->strides[1];
    }
    double value = part_at(&pairing->a, element).value;
    return fabs(part_at(&pairing->b, in_b).value - value) >= WIPED_OUT * fabs(value);
}

/* It mostly takes one look at each channel. */
static bool may_have_lost_channel(const struct pairing *pairing, struct channels channels)
{
    uint64_t size = pairing->a.elements / channels.count;
    for (uint64_t channel = 0; channel < channels.count; channel++) {
        uint64_t lost = 0;
        for (; lost < PROBES; lost++) {
            uint64_t n = lost * size / PROBES;
            uint64_t row = n / channels.stride * channels.count + channel;
            if (!is_lost(pairing, row * channels.stride + n % channels.stride))
                break;
        }
        if (lost == PROBES)
            return true;
    }
    return false;
}

struct peak {
    double size;
    uint64_t element;
};

static int largest_first(const void *a, const void *b)
{
    return ORDER(((const struct peak *)b)->size, ((const struct peak *)a)->size);
}

/* The largest element of each channel, in order of size. */
static bool find_peaks(const struct part *part, struct channels channels, struct peak *peaks)
{
    struct real reals[BLOCK];
    for (uint64_t first = 0; first < part->elements; first += BLOCK) {
        size_t count = MIN(part->elements - first, BLOCK);
        if (!part_read(part, first, count, reals))
            return false;
        for (size_t i = 0; i < count; i++) {
            struct peak *peak = &peaks[channel_of(channels, first + i)];
            if (fabs(reals[i].value) > peak->size)
                *peak = (struct peak){.size = fabs(reals[i].value), .element = first + i};
        }
    }
    sort_items(peaks, channels.count, sizeof *peaks, largest_first);
    return true;
}

/* A channel is live unless it is far smaller than those that are usual, which a few large ones do
 * not change. */
static uint64_t count_lost_channels(const struct pairing *pairing, struct channels channels)
{
    AUTO(buffer_free) struct buffer room = {0};
    if (channels.count > LIMIT_MATCH_CHANNELS || !may_have_lost_channel(pairing, channels))
        return 0;
    buffer_add_repeated(&room, 0, channels.count * sizeof(struct peak));
    struct peak *peaks = BUFFER_ITEMS(&room, struct peak);
    if (!workspace_buffer_ok(pairing->a.weight->work, &room) ||
        !find_peaks(&pairing->a, channels, peaks))
        return 0;
    size_t count = 0;
    while (count < channels.count &&
           peaks[count].size > MAX(peaks[0].size * DEAD_BESIDE_LARGEST, DEAD_LAYER))
        count++;
    double usual = peaks[(count + 2) / 4].size;
    uint64_t lost = 0;
    for (size_t i = 0; i < count && peaks[i].size >= usual * LIVE_BESIDE_USUAL; i++)
        lost += is_lost(pairing, peaks[i].element);
    return lost;
}

/* The outputs of a kernel, or the rows of a table. */
static struct channels channels_of(const struct weight *weight)
{
    if (weight->hints.has_outputs_first || weight->hints.use.kind == USE_TABLE)
        return (struct channels){.stride = weight->elements / weight->dims[0],
                                 .count = weight->dims[0]};
    return (struct channels){.stride = 1, .count = weight->dims[weight->rank - 1]};
}

const char *what_is_wiped_out(const struct pairing *pairing)
{
    const struct deviation *deviation = &pairing->deviation;
    struct weight *weight = pairing->a.weight;
    if (deviation->largest == 0 || deviation->differing || deviation->needs_tolerance)
        return NULL;
    bool multiplies =
        weight->rank > 1 || weight->hints.job == JOB_KERNEL || weight->hints.job == JOB_GAMMA;
    double wiped_out = pairing_has_blocks(pairing) ? BLOCKS_WIPED_OUT : WIPED_OUT;
    if (relative_error(deviation) > wiped_out &&
        deviation->largest > (multiplies ? DEAD_LAYER : LARGE_BIAS))
        return "rounding has wiped it out; give it a finer scale or a wider type";
    if (weight->rank < 2 || pairing->a.length || weight->hints.job == JOB_BIAS ||
        are_stored_alike(&pairing->a, &pairing->b) || pairing_has_blocks(pairing))
        return NULL;
    struct channels channels = channels_of(weight);
    uint64_t lost = count_lost_channels(pairing, channels);
    if (!lost)
        return NULL;
    return workspace_printf(weight->work,
                            "rounding has wiped out %" PRIu64 " of its %" PRIu64
                            " channels; give each a scale of its own, or a wider type",
                            lost, channels.count);
}
