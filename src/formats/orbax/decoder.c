#include "formats/orbax/decoder.h"

#include "base/interrupt.h"
#include "base/thread.h"

#include <inttypes.h>
#include <sys/queue.h>
#include <zstd.h>
#include <zstd_errors.h>

#define INPUT_BYTES (32 * KIB)
#define POOL_BYTES (144 * MIB) /* a decoder takes 1 to 3 MiB for what Orbax writes */

struct decoder {
    const struct zstd_stream *stream;
    const void *owner; /* of the stream, which may be freed before its decoders are */
    ZSTD_DCtx *context;
    uint64_t position;
    uint64_t fetched; /* of the packed bytes */
    bool is_between_frames;
    bool has_failed;
    size_t cost;
    TAILQ_ENTRY(decoder) in_pool;
    ZSTD_inBuffer input;
    char input_bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, decoder) pool = TAILQ_HEAD_INITIALIZER(pool); /* oldest first */
static size_t pool_bytes;

static void decoder_free(struct decoder *decoder)
{
    ZSTD_freeDCtx(decoder->context);
    free(decoder);
}

static void leave_pool(struct decoder *decoder)
{
    TAILQ_REMOVE(&pool, decoder, in_pool);
    pool_bytes -= decoder->cost;
}

static struct decoder *take_idle(const struct zstd_stream *stream, uint64_t offset)
{
    HOLD(&lock);
    struct decoder *best = NULL;
    for (struct decoder *idle = TAILQ_FIRST(&pool); idle; idle = TAILQ_NEXT(idle, in_pool)) {
        bool can_serve =
            idle->owner == stream->owner && idle->stream == stream && idle->position <= offset;
        if (can_serve && (!best || idle->position > best->position))
            best = idle;
    }
    if (best)
        leave_pool(best);
    return best;
}

/* Freeing one and making another would leave memory behind in the heap of every thread. */
static struct decoder *take_oldest_if_full(void)
{
    HOLD(&lock);
    struct decoder *oldest = TAILQ_FIRST(&pool);
    if (!oldest || pool_bytes + oldest->cost <= POOL_BYTES)
        return NULL;
    leave_pool(oldest);
    return oldest;
}

static struct decoder *decoder_new(void)
{
    struct decoder *decoder = malloc(sizeof *decoder + INPUT_BYTES);
    if (!decoder)
        return NULL;
    decoder->context = ZSTD_createDCtx();
    if (decoder->context)
        return decoder;
    free(decoder);
    return NULL;
}

struct decoder *decoder_take(const struct zstd_stream *stream, uint64_t offset, struct error *error)
{
    struct decoder *decoder = take_idle(stream, offset);
    if (decoder)
        return decoder;
    decoder = take_oldest_if_full();
    if (!decoder)
        decoder = decoder_new();
    if (!decoder) {
        (void)fail_memory(error);
        return NULL;
    }
    ZSTD_DCtx *context = decoder->context;
    ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
    *decoder = (struct decoder){.stream = stream,
                                .owner = stream->owner,
                                .context = context,
                                .input.src = decoder->input_bytes};
    return decoder;
}

void decoder_release(struct decoder **variable)
{
    struct decoder *decoder = *variable;
    if (!decoder)
        return;
    if (decoder->has_failed || decoder->position == decoder->stream->size) {
        decoder_free(decoder);
        return;
    }
    decoder->cost = ZSTD_sizeof_DCtx(decoder->context) + INPUT_BYTES;
    HOLD(&lock);
    while (!TAILQ_EMPTY(&pool) && pool_bytes + decoder->cost > POOL_BYTES) {
        struct decoder *oldest = TAILQ_FIRST(&pool);
        leave_pool(oldest);
        decoder_free(oldest);
    }
    TAILQ_INSERT_TAIL(&pool, decoder, in_pool);
    pool_bytes += decoder->cost;
}

void decoders_forget(const void *owner)
{
    HOLD(&lock);
    for (struct decoder *idle = TAILQ_FIRST(&pool), *next; idle; idle = next) {
        next = TAILQ_NEXT(idle, in_pool);
        if (idle->owner == owner) {
            leave_pool(idle);
            decoder_free(idle);
        }
    }
}

uint64_t decoder_position(const struct decoder *decoder)
{
    return decoder->position;
}

static bool fail_stream(const struct decoder *decoder, const char *cause, struct error *error)
{
    struct region packed = decoder->stream->packed;
    return fail(error, ERROR_DAMAGED,
                "%s is damaged: the chunk at byte %" PRIu64
                " does not decompress (%s); " COPY_AGAIN,
                packed.source->path, packed.offset, cause);
}

static bool fail_cut(const struct decoder *decoder, struct error *error)
{
    struct region packed = decoder->stream->packed;
    return fail(error, ERROR_SHORT_SHARD,
                "%s is cut or damaged: the chunk at byte %" PRIu64 " ends after %" PRIu64
                " bytes, which hold %" PRIu64 " of %" PRIu64
                " bytes; if it is being copied, wait and open it again; or " COPY_AGAIN,
                packed.source->path, packed.offset, packed.size, decoder->position,
                decoder->stream->size);
}

static bool refill(struct decoder *decoder, struct error *error)
{
    struct region packed = decoder->stream->packed;
    if (decoder->input.pos < decoder->input.size)
        return true;
    size_t size = MIN(packed.size - decoder->fetched, INPUT_BYTES);
    if (!source_read(packed.source, packed.offset + decoder->fetched, decoder->input_bytes, size,
                     error))
        return false;
    decoder->fetched += size;
    decoder->input.size = size;
    decoder->input.pos = 0;
    return true;
}

/* Fills the output, unless the packed bytes run out first. */
static bool decompress(struct decoder *decoder, ZSTD_outBuffer *output, struct error *error)
{
    while (output->pos < output->size) {
        if (!keep_going(error) || !refill(decoder, error))
            return false;
        size_t before = output->pos;
        bool has_input = decoder->input.size;
        if (!has_input && decoder->is_between_frames)
            break;
        size_t status = ZSTD_decompressStream(decoder->context, output, &decoder->input);
        if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
            return fail_memory(error);
        if (ZSTD_isError(status))
            return fail_stream(decoder, ZSTD_getErrorName(status), error);
        decoder->is_between_frames = status == 0;
        if (!has_input && output->pos == before)
            break;
    }
    return true;
}

static bool require_end(struct decoder *decoder, struct error *error)
{
    char surplus;
    ZSTD_outBuffer output = {.dst = &surplus, .size = sizeof surplus};
    if (!decompress(decoder, &output, error))
        return false;
    if (output.pos)
        return fail_stream(decoder, "it holds more than its shape needs", error);
    return decoder->is_between_frames || fail_cut(decoder, error);
}

static bool read_on(struct decoder *decoder, ZSTD_outBuffer output, struct error *error)
{
    if (!decompress(decoder, &output, error))
        return false;
    decoder->position += output.pos;
    if (output.pos < output.size)
        return fail_cut(decoder, error);
    return decoder->position < decoder->stream->size || require_end(decoder, error);
}

bool decoder_read(struct decoder *decoder, char *out, size_t size, struct error *error)
{
    decoder->has_failed = !read_on(decoder, (ZSTD_outBuffer){.dst = out, .size = size}, error);
    return !decoder->has_failed;
}
