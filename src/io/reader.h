/* A moving window on a source, for parsers that take many small steps. It reads little after a jump
 * and more as long as reading goes straight on. The first failure sticks, so a loop checks once,
 * at its end. One thread at a time may use it. */
#pragma once

#include "io/source.h"

struct reader {
    const struct source *source;
    struct error *error;
    bool failed;
    const char *window;
    uint64_t start; /* of the window, in the source */
    size_t size;
    size_t read_ahead;
    struct buffer storage;
};

struct reader reader_on(const struct source *source, struct error *error);
void reader_free(struct reader *reader);
const char *reader_refill(struct reader *reader, uint64_t offset, size_t size);

/* Those bytes, valid until the next call, or NULL. The caller bounds the size. */
static inline const char *reader_view(struct reader *reader, uint64_t offset, size_t size)
{
    if (offset >= reader->start && range_fits(offset - reader->start, size, reader->size))
        return reader->window + (offset - reader->start);
    return reader_refill(reader, offset, size);
}

/* Copies a range of any size. */
bool reader_copy(struct reader *reader, uint64_t offset, void *out, size_t size);

/* Takes the outcome of a call that used the reader's error, and returns whether all is still well.
 */
static inline bool reader_require(struct reader *reader, bool succeeded)
{
    reader->failed |= !succeeded;
    return !reader->failed;
}

/* As arena_array. NULL once the reader has failed, which it does if memory runs out. */
static inline void *reader_allocate(struct reader *reader, struct arena *arena, size_t count,
                                    size_t size)
{
    void *memory = reader->failed ? NULL : arena_array(arena, count, size, reader->error);
    reader_require(reader, memory);
    return memory;
}

/* Fails the reader: "PATH is damaged: WHAT at byte N". Returns false. */
bool reader_damaged(struct reader *reader, uint64_t offset, const char *what);

/* Fails the reader: "PATH has more than LIMIT WHAT". Returns false. */
bool reader_over_limit(struct reader *reader, uint64_t limit, const char *what);
