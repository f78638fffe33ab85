#include "formats/gguf/cursor.h"

#include "base/limits.h"

bool gguf_skip(struct gguf_cursor *cursor, uint64_t count, size_t size)
{
    struct reader *reader = &cursor->reader;
    uint64_t bytes;
    if (reader->failed)
        return false;
    if (!multiply_fits(count, size, &bytes) || bytes > UINT32_MAX)
        return reader_damaged(reader, cursor->at, "a length is impossibly large");
    uint64_t end = cursor->at + bytes;
    if (end > reader->source->size)
        return reader_require(reader, fail_cut_header(reader->source, end, reader->error));
    if (end > LIMIT_GGUF_HEADER_BYTES)
        return reader_over_limit(reader, LIMIT_GGUF_HEADER_BYTES, "bytes before its tensors");
    cursor->at = end;
    return true;
}

static struct span take(struct gguf_cursor *cursor, uint64_t size)
{
    uint64_t start = cursor->at;
    if (!size || !gguf_skip(cursor, size, 1))
        return SPAN("");
    const char *bytes = reader_view(&cursor->reader, start, size);
    return bytes ? (struct span){.data = bytes, .size = size} : SPAN("");
}

uint64_t gguf_number(struct gguf_cursor *cursor, size_t size)
{
    struct span bytes = take(cursor, size);
    uint64_t number = 0;
    memcpy(&number, bytes.data, bytes.size);
    return cursor->is_big_endian ? __builtin_bswap64(number) >> (64 - 8 * size) : number;
}

struct span gguf_string(struct gguf_cursor *cursor)
{
    return take(cursor, gguf_number(cursor, sizeof(uint64_t)));
}

struct span gguf_name(struct gguf_cursor *cursor, struct arena *arena)
{
    struct reader *reader = &cursor->reader;
    struct span name = gguf_string(cursor);
    if (name.size > LIMIT_NAME_BYTES)
        reader_over_limit(reader, LIMIT_NAME_BYTES, "bytes in a name");
    if (reader->failed || !reader_require(reader, arena_keep(arena, &name, reader->error)))
        return SPAN("");
    return name;
}
