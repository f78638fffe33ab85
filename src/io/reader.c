#include "io/reader.h"

#include "base/interrupt.h"

#include <inttypes.h>

#define LEAST_READ_AHEAD (1 * KIB)
#define MOST_READ_AHEAD (64 * KIB)

struct reader reader_on(const struct source *source, struct error *error)
{
    return (struct reader){
        .source = source,
        .error = error,
        .window = source->bytes ? source->bytes : "",
        .size = source->bytes ? source->size : 0,
        .read_ahead = LEAST_READ_AHEAD / 2,
    };
}

void reader_free(struct reader *reader)
{
    buffer_free(&reader->storage);
}

const char *reader_refill(struct reader *reader, uint64_t offset, size_t size)
{
    if (!range_fits(offset, size, reader->source->size))
        reader_damaged(reader, reader->source->size, "it ends too early");
    if (reader->failed)
        return NULL;
    bool straight_on = offset - reader->start <= reader->size + LEAST_READ_AHEAD;
    reader->read_ahead =
        straight_on ? MIN(reader->read_ahead * 2, MOST_READ_AHEAD) : LEAST_READ_AHEAD;
    size_t wanted = MIN(MAX(size, reader->read_ahead), reader->source->size - offset);

    reader->size = 0;
    char *room = buffer_room(&reader->storage, wanted);
    if (!reader_require(reader,
                        buffer_ok(&reader->storage, reader->error) && keep_going(reader->error) &&
                            source_read_step(reader->source, offset, room, wanted, reader->error)))
        return NULL;
    reader->window = room;
    reader->start = offset;
    reader->size = wanted;
    return room;
}

bool reader_copy(struct reader *reader, uint64_t offset, void *out, size_t size)
{
    if (size > MOST_READ_AHEAD / 4)
        return reader_require(reader,
                              source_read(reader->source, offset, out, size, reader->error));
    const char *bytes = reader_view(reader, offset, size);
    if (bytes && size)
        memcpy(out, bytes, size);
    return bytes;
}

bool reader_damaged(struct reader *reader, uint64_t offset, const char *what)
{
    if (!reader->failed)
        error_set(reader->error, ERROR_DAMAGED,
                  "%s is damaged: %s at byte %" PRIu64 "; " COPY_AGAIN, reader->source->path, what,
                  offset);
    reader->failed = true;
    return false;
}

bool reader_over_limit(struct reader *reader, uint64_t limit, const char *what)
{
    if (!reader->failed)
        error_set_limit(reader->error, reader->source->path, limit, what);
    reader->failed = true;
    return false;
}
