#include "formats/gguf/header.h"

#include "base/limits.h"

#include <inttypes.h>

#define USUAL_ALIGNMENT 32

/* Both byte orders have the same magic number. Only a version in the high bytes tells them apart.
 */
static bool read_version(struct gguf_header *header, struct gguf_cursor *cursor)
{
    struct reader *reader = &cursor->reader;
    const char *path = reader->source->path;
    uint32_t magic = (uint32_t)gguf_number(cursor, sizeof magic);
    uint32_t version = (uint32_t)gguf_number(cursor, sizeof version);
    if (!gguf_is_sound(cursor))
        return false;
    if (memcmp(&magic, GGUF_MAGIC, sizeof magic) != 0)
        return fail(reader->error, ERROR_DAMAGED, "%s does not start as GGUF does; " COPY_AGAIN,
                    path);
    cursor->is_big_endian = !(version & 0xFFFF);
    header->version = cursor->is_big_endian ? __builtin_bswap32(version) : version;
    if (!header->version || header->version > UINT8_MAX)
        return reader_damaged(reader, sizeof magic, "it has no version of GGUF");
    if (header->version == 2 || header->version == 3)
        return true;
    return fail(reader->error, ERROR_UNSUPPORTED,
                "%s is version %" PRIu32 " of GGUF, and smfs reads versions 2 and 3; %s", path,
                header->version, header->version == 1 ? "convert the model again" : "update smfs");
}

static bool read_alignment(struct gguf_header *header, struct reader *reader)
{
    const struct gguf_entry *entry = gguf_find(&header->metadata, "general.alignment");
    uint64_t alignment = entry ? gguf_count_of(entry) : USUAL_ALIGNMENT;
    header->alignment = alignment;
    if (entry && (alignment > UINT32_MAX || __builtin_popcountll(alignment) != 1))
        return reader_damaged(reader, entry->offset, "general.alignment is no power of two");
    return true;
}

/* The file has the fastest axis first. */
static struct shape read_shape(struct gguf_cursor *cursor, struct arena *arena)
{
    struct reader *reader = &cursor->reader;
    uint64_t rank = gguf_number(cursor, sizeof(uint32_t));
    if (rank > LIMIT_RANK)
        reader_over_limit(reader, LIMIT_RANK, "axes in a tensor");
    int64_t *dims = reader_allocate(reader, arena, rank, sizeof *dims);
    if (!dims)
        return SHAPE_UNKNOWN;
    for (uint64_t axis = rank; axis > 0; axis--) {
        int64_t length = (int64_t)gguf_number(cursor, sizeof length);
        dims[axis - 1] = MAX(length, -1);
    }
    return (struct shape){.dims = dims, .rank = (int)rank};
}

static bool read_tensors(struct gguf_header *header, struct gguf_cursor *cursor, uint64_t count,
                         struct arena *arena)
{
    AUTO(buffer_free) struct buffer tensors = {0};
    if (count > LIMIT_ENTRIES)
        return reader_over_limit(&cursor->reader, LIMIT_ENTRIES, "entries (tensors or nodes)");
    for (uint64_t i = 0; i < count && gguf_is_sound(cursor); i++) {
        struct gguf_tensor tensor = {.name = gguf_name(cursor, arena)};
        tensor.shape = read_shape(cursor, arena);
        tensor.type = (uint32_t)gguf_number(cursor, sizeof tensor.type);
        tensor.offset = gguf_number(cursor, sizeof tensor.offset);
        BUFFER_PUSH(&tensors, tensor);
    }
    if (!gguf_is_sound(cursor))
        return false;
    header->tensors = arena_adopt(arena, &tensors, cursor->reader.error);
    header->tensor_count = count;
    return header->tensors;
}

bool gguf_read_header(struct gguf_header *header, const struct source *source, struct arena *arena,
                      struct error *error)
{
    AUTO(gguf_cursor_free) struct gguf_cursor cursor = {.reader = reader_on(source, error)};
    if (!read_version(header, &cursor))
        return false;
    uint64_t tensor_count = gguf_number(&cursor, sizeof tensor_count);
    uint64_t key_count = gguf_number(&cursor, sizeof key_count);
    if (!gguf_read_metadata(&header->metadata, &cursor, key_count, arena) ||
        !read_alignment(header, &cursor.reader) ||
        !read_tensors(header, &cursor, tensor_count, arena))
        return false;
    header->data_start = divide_up(cursor.at, header->alignment) * header->alignment;
    return true;
}
