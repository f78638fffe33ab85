#include "formats/orbax/frames.h"

#include "archive/spool.h"
#include "base/thread.h"
#include "formats/orbax/decoder.h"
#include "io/block_cache.h"
#include "io/slice.h"

#define BLOCK_SIZE (128 * KIB)
#define BYTES_KEPT (64 * MIB)
#define BLOCKS_KEPT 16384

static struct block_group decompressed_blocks;

struct frames {
    enum verification verification;
    atomic_uint_least64_t block_count;
    pthread_mutex_t spool_lock;
    struct spool spool;
    uint64_t spool_number; /* counts from 1, since a full spool is given up for a new one */
};

struct frame {
    struct source source;
    struct zstd_stream stream;
    struct frames *frames;
    uint64_t first_block;

    pthread_mutex_t lock; /* over the rest, and over the making of its blocks */
    bool is_sound;        /* it has been decompressed to its end */
    uint64_t decompressed;
    uint64_t served;
    uint64_t spool_number; /* 0 if it was never spooled */
    uint64_t spool_offset;
};

static void frames_free(void *object)
{
    struct frames *frames = object;
    blocks_forget(&decompressed_blocks, frames);
    decoders_forget(frames);
    spool_free(&frames->spool);
}

struct frames *frames_new(enum verification verification, struct arena *arena, struct error *error)
{
    struct frames *frames = ARENA_NEW(arena, struct frames, 1, error);
    if (!frames)
        return NULL;
    *frames = (struct frames){
        .verification = verification, .spool_lock = PTHREAD_MUTEX_INITIALIZER, .spool_number = 1};
    return arena_defer(arena, frames_free, frames, error) ? frames : NULL;
}

static size_t block_size_at(const struct frame *frame, uint64_t start)
{
    return MIN(frame->source.size - start, BLOCK_SIZE);
}

static struct block_request request_for(const struct frame *frame, uint64_t start)
{
    return (struct block_request){.group = &decompressed_blocks,
                                  .working_set = {.bytes = BYTES_KEPT, .blocks = BLOCKS_KEPT},
                                  .owner = frame->frames,
                                  .number = frame->first_block + start / BLOCK_SIZE,
                                  .size = block_size_at(frame, start)};
}

/* Replaces the bytes with the decoder's next block. */
static bool decompress_block(struct frame *frame, struct decoder *decoder, struct buffer *bytes,
                             struct error *error)
{
    size_t size = block_size_at(frame, decoder_position(decoder));
    bytes->size = 0;
    char *room = buffer_room(bytes, size);
    if (!room)
        return fail_memory(error);
    if (!decoder_read(decoder, room, size, error))
        return false;
    bytes->size = size;
    frame->decompressed += size;
    frame->is_sound |= decoder_position(decoder) == frame->source.size;
    return true;
}

/* The last blocks on the way are kept, since threads that share a tensor overtake each other. */
static bool fill_block(void *context, struct block *block, struct error *error)
{
    struct frame *frame = context;
    uint64_t start = (block->number - frame->first_block) * BLOCK_SIZE;
    AUTO(decoder_release) struct decoder *decoder = decoder_take(&frame->stream, start, error);
    if (!decoder)
        return false;
    AUTO(buffer_free) struct buffer passed = {0};
    for (uint64_t at = decoder_position(decoder); at < start; at += BLOCK_SIZE) {
        if (!decompress_block(frame, decoder, &passed, error))
            return false;
        struct block_request request = request_for(frame, at);
        if (start - at <= BYTES_KEPT / 2)
            block_add(&request, &passed);
    }
    return decompress_block(frame, decoder, &block->bytes, error);
}

static struct block *block_at(struct frame *frame, uint64_t offset, struct error *error)
{
    struct block_request request = request_for(frame, offset - offset % BLOCK_SIZE);
    return block_get(&request, fill_block, frame, error);
}

static bool reach_end(struct frame *frame, struct error *error)
{
    if (frame->is_sound)
        return true;
    AUTO(block_release) struct block *last = block_at(frame, frame->source.size - 1, error);
    return last;
}

/* A want of room on the disk is no failure. */
static bool spool_frame(struct frame *frame, struct error *error)
{
    struct frames *frames = frame->frames;
    AUTO(decoder_release) struct decoder *decoder = decoder_take(&frame->stream, 0, error);
    if (!decoder)
        return false;
    AUTO(buffer_free) struct buffer bytes = {0};
    HOLD(&frames->spool_lock);
    uint64_t offset = frames->spool.size;
    while (decoder_position(decoder) < frame->source.size) {
        if (!decompress_block(frame, decoder, &bytes, error))
            return false;
        if (!spool_append(&frames->spool, buffer_span(&bytes))) {
            spool_free(&frames->spool);
            frames->spool = (struct spool){0};
            frames->spool_number++;
            return true;
        }
    }
    frame->spool_number = frames->spool_number;
    frame->spool_offset = offset;
    return true;
}

/* Passes from start to end decompress no more than they are served, however many there are. */
static bool spool_if_wasteful(struct frame *frame, struct error *error)
{
    if (frame->decompressed <= 2 * frame->served + frame->source.size)
        return true;
    bool is_done = spool_frame(frame, error);
    frame->decompressed = 0;
    frame->served = 0;
    return is_done;
}

static bool read_spooled(const struct frame *frame, uint64_t offset, void *out, size_t size)
{
    if (!frame->spool_number)
        return false;
    struct frames *frames = frame->frames;
    HOLD(&frames->spool_lock);
    return frame->spool_number == frames->spool_number &&
           spool_read(&frames->spool, frame->spool_offset + offset, out, size);
}

static bool read_frame(const struct source *source, uint64_t offset, void *out, size_t size,
                       struct error *error)
{
    struct frame *frame = (struct frame *)source;
    HOLD(&frame->lock);
    if (is_verified_first(frame->frames->verification, source->size) && !reach_end(frame, error))
        return false;
    if (!spool_if_wasteful(frame, error))
        return false;
    if (read_spooled(frame, offset, out, size))
        return true;
    for (size_t done = 0; done < size;) {
        AUTO(block_release) struct block *block = block_at(frame, offset + done, error);
        if (!block)
            return false;
        struct span rest = span_from(buffer_span(&block->bytes), (offset + done) % BLOCK_SIZE);
        struct span part = span_head(rest, size - done);
        memcpy((char *)out + done, part.data, part.size);
        done += part.size;
    }
    frame->served += size;
    return true;
}

bool frame_verify(const struct source *source, struct error *error)
{
    struct frame *frame = (struct frame *)source;
    HOLD(&frame->lock);
    return source_verify(source, error) && reach_end(frame, error);
}

const struct source *frame_open(struct frames *frames, struct region packed, uint64_t size,
                                struct arena *arena, struct error *error)
{
    struct frame *frame = ARENA_NEW(arena, struct frame, 1, error);
    if (!frame)
        return NULL;
    *frame = (struct frame){.source = source_within(packed.source, packed.source->path, size),
                            .stream = {.owner = frames, .packed = packed, .size = size},
                            .frames = frames,
                            .first_block =
                                atomic_fetch_add(&frames->block_count, divide_up(size, BLOCK_SIZE)),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    frame->source.read = read_frame;
    return &frame->source;
}
