#include "archive/inflater.h"

#include "base/interrupt.h"

/* ISA-L loses its place in a gzip header that comes in two parts, so it gets at least this. */
#define LEAST_INPUT (4 * KIB)
#define MOST_INPUT (96 * KIB)

void inflater_start(struct inflater *inflater, const struct deflate_stream *stream)
{
    isal_inflate_init(&inflater->state);
    inflater->state.crc_flag = stream->is_gzip ? ISAL_GZIP : ISAL_DEFLATE;
    inflater->consumed = 0;
    inflater->end = STREAM_GOES_ON;
}

/* Takes about as much as the output has room for, since what is left over is read again. */
static bool refill(struct inflater *inflater, struct region packed, uint8_t *input,
                   struct error *error)
{
    struct inflate_state *state = &inflater->state;
    size_t wanted = MIN(state->avail_out + LEAST_INPUT, MOST_INPUT);
    state->next_in = input;
    state->avail_in = (uint32_t)MIN(wanted, packed.size - inflater->consumed);
    return keep_going(error) && source_read(packed.source, packed.offset + inflater->consumed,
                                            input, state->avail_in, error);
}

static enum stream_end step(struct inflater *inflater, const struct deflate_stream *stream)
{
    struct inflate_state *state = &inflater->state;
    if (state->block_state == ISAL_BLOCK_FINISH) {
        /* As with gzip itself, what follows the last member is ignored. */
        struct span next = {(const char *)state->next_in, state->avail_in};
        if (!stream->is_gzip || !span_starts_with(next, GZIP_MAGIC))
            return STREAM_FINISHED;
        isal_inflate_reset(state);
    }
    uint32_t input = state->avail_in;
    uint32_t room = state->avail_out;
    int status = isal_inflate(state);
    inflater->consumed += input - state->avail_in;
    if (status != ISAL_DECOMP_OK)
        return STREAM_INVALID;
    bool is_stuck = input == state->avail_in && room == state->avail_out &&
                    state->block_state != ISAL_BLOCK_FINISH;
    return is_stuck ? STREAM_CUT : STREAM_GOES_ON;
}

bool inflater_run(struct inflater *inflater, const struct deflate_stream *stream, char *out,
                  size_t *size, struct error *error)
{
    struct inflate_state *state = &inflater->state;
    AUTO(free_pointer) uint8_t *input = malloc(MOST_INPUT);
    if (!input)
        return fail_memory(error);
    state->next_out = (uint8_t *)out;
    state->avail_out = (uint32_t)*size;
    state->avail_in = 0;
    while (state->avail_out && inflater->end == STREAM_GOES_ON) {
        if (state->avail_in < LEAST_INPUT && !refill(inflater, stream->packed, input, error))
            return false;
        inflater->end = step(inflater, stream);
    }
    *size -= state->avail_out;
    return true;
}
