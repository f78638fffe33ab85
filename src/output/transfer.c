#include "output/transfer.h"

#include "base/interrupt.h"
#include "base/thread.h"

#include <fcntl.h>

#define CHUNK_SIZE (256 * KIB)
#define BYTES_PER_JOB (4 * MIB)

struct transfer {
    struct output *output;
    const struct payload *payload;
    atomic_uint_least64_t *progress;
};

static bool transfer_part(void *context, size_t job, struct error *error)
{
    const struct transfer *transfer = context;
    const struct payload *payload = transfer->payload;
    uint64_t start = job * BYTES_PER_JOB;
    uint64_t end = MIN(start + BYTES_PER_JOB, payload->size);
    AUTO(free_pointer) char *chunk = malloc(MIN(end, CHUNK_SIZE));
    if (!chunk)
        return fail_memory(error);
    for (uint64_t at = start; at < end; at += CHUNK_SIZE) {
        size_t size = MIN(end - at, CHUNK_SIZE);
        if (!payload->read(payload->context, at, chunk, size, error) ||
            !output_write(transfer->output, at, (struct span){chunk, size}, error))
            return false;
        if (transfer->progress)
            *transfer->progress += size;
    }
    /* The disk then works meanwhile, and the final sync has little left to wait for. */
    if (transfer->output->is_durable)
        sync_file_range(transfer->output->fd, (off_t)start, (off_t)(end - start),
                        SYNC_FILE_RANGE_WRITE);
    return true;
}

bool output_fill(struct output *output, const struct payload *payload,
                 atomic_uint_least64_t *progress, struct error *error)
{
    struct transfer transfer = {output, payload, progress};
    return parallel_for(divide_up(payload->size, BYTES_PER_JOB), transfer_part, &transfer, error);
}

void appender_free(struct appender *appender)
{
    buffer_free(&appender->pending);
}

bool appender_add(struct appender *appender, struct span bytes, struct error *error)
{
    buffer_add_span(&appender->pending, bytes);
    return appender->pending.size < CHUNK_SIZE || appender_flush(appender, error);
}

bool appender_flush(struct appender *appender, struct error *error)
{
    struct buffer *pending = &appender->pending;
    if (!keep_going(error) || !buffer_ok(pending, error) ||
        !output_write(appender->output, appender->offset, buffer_span(pending), error))
        return false;
    if (appender->progress)
        *appender->progress += pending->size;
    appender->offset += pending->size;
    pending->size = 0;
    return true;
}
