#include "formats/tensorflow/checkpoint/table.h"

#include "base/crc32c.h"
#include "base/limits.h"
#include "formats/tensorflow/checkpoint/snappy_block.h"

#include <inttypes.h>

#define TRAILER_SIZE 5 /* the compression, then a checksum of the block and that byte */

/* A slice's key is a name, escaped, and two numbers for each axis. */
#define LONGEST_KEY (2 * LIMIT_NAME_BYTES + 20 * (size_t)LIMIT_RANK + 8)

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_SNAPPY
};

bool table_has_footer(const struct source *source, bool *found, struct error *error)
{
    uint64_t magic = 0;
    bool read = source->size < TABLE_FOOTER_SIZE ||
                source_read_step(source, source->size - sizeof magic, &magic, sizeof magic, error);
    *found = magic == TABLE_MAGIC;
    return read;
}

static bool read_handle(struct wire *wire, const struct table *table, struct table_block *block)
{
    uint64_t limit = table->source->size - TABLE_FOOTER_SIZE;
    if (!wire_varint(wire, &block->offset) || !wire_varint(wire, &block->size))
        return false;
    return (range_fits(block->offset, block->size, limit) &&
            range_fits(block->offset + block->size, TRAILER_SIZE, limit)) ||
           reader_damaged(wire->reader, wire->at, "a block lies outside the file");
}

static bool open_block(const struct table *table, const struct table_block *block,
                       struct region *content, struct arena *arena, struct error *error)
{
    const struct source *source = table->source;
    struct __attribute__((packed)) {
        uint8_t compression;
        uint32_t masked_crc;
    } trailer;
    uint32_t crc = 0;
    if (!source_read_step(source, block->offset + block->size, &trailer, TRAILER_SIZE, error) ||
        (table->verify && !source_crc32c(source, block->offset, block->size + 1, &crc, error)))
        return false;
    if (table->verify && crc32c_mask(crc) != trailer.masked_crc)
        return fail(error, ERROR_CHECKSUM,
                    "%s is damaged: the block at byte %" PRIu64 " fails its checksum; " COPY_AGAIN
                    ", or try -o noverify",
                    source->path, block->offset);

    *content = (struct region){source, block->offset, block->size};
    if (trailer.compression == COMPRESSION_NONE)
        return true;
    if (trailer.compression != COMPRESSION_SNAPPY)
        return fail(
            error, ERROR_UNSUPPORTED,
            "%s has a block with compression %u, which TensorFlow does not write; " COPY_AGAIN,
            source->path, trailer.compression);
    const struct source *plain = snappy_block_open(*content, arena, error);
    if (plain)
        *content = whole_of(plain);
    return plain;
}

/* A block ends in offsets for seeking, and their count. Reading in order needs none of them. */
static bool drop_restarts(struct wire *block)
{
    uint32_t count = 0;
    if (wire_size(*block) >= sizeof count &&
        !reader_copy(block->reader, block->end - sizeof count, &count, sizeof count))
        return false;
    uint64_t size = ((uint64_t)count + 1) * sizeof count;
    if (size > wire_size(*block))
        return reader_damaged(block->reader, block->at, "a block is too short");
    block->end -= size;
    return true;
}

/* Turns the previous key into this entry's. */
static bool next_entry(struct wire *entries, struct buffer *key, bool first, struct wire *value)
{
    struct reader *reader = entries->reader;
    uint64_t shared;
    uint64_t fresh_size;
    uint64_t value_size;
    struct wire fresh;
    if (!wire_varint(entries, &shared) || !wire_varint(entries, &fresh_size) ||
        !wire_varint(entries, &value_size) || !wire_take(entries, fresh_size, &fresh) ||
        !wire_take(entries, value_size, value))
        return false;
    if (shared > key->size)
        return reader_damaged(reader, fresh.at, "a key is malformed");
    if (shared + fresh_size > LONGEST_KEY)
        return reader_over_limit(reader, LIMIT_NAME_BYTES, "bytes in a name");
    struct span tail = {reader_view(reader, fresh.at, fresh_size), fresh_size};
    if (!tail.data)
        return false;
    if (!first && span_compare(span_from(buffer_span(key), shared), tail) >= 0)
        return reader_damaged(reader, fresh.at, "keys are out of order");
    key->size = shared;
    buffer_add_span(key, tail);
    return reader_require(reader, buffer_ok(key, reader->error));
}

static bool visit_entries(const struct table *table, const struct table_block *block,
                          table_visitor *visit, void *context, struct arena *arena,
                          struct error *error)
{
    struct region content;
    if (!open_block(table, block, &content, arena, error))
        return false;
    AUTO(reader_free) struct reader reader = reader_on(content.source, error);
    AUTO(buffer_free) struct buffer key = {0};
    struct wire entries = wire_on(&reader, content);
    struct wire value;
    bool going = drop_restarts(&entries);
    for (bool first = true; going && wire_size(entries); first = false)
        going =
            next_entry(&entries, &key, first, &value) && visit(context, buffer_span(&key), value);
    return !reader.failed;
}

bool table_visit_block(const struct table *table, size_t block, table_visitor *visit, void *context,
                       struct arena *arena, struct error *error)
{
    return visit_entries(table, &table->blocks[block], visit, context, arena, error);
}

struct block_list {
    const struct table *table;
    struct arena *arena;
    struct buffer blocks;
    uint64_t end; /* of the last block */
    uint64_t separator_bytes;
};

static bool add_block(void *context, struct span key, struct wire value)
{
    struct block_list *list = context;
    struct reader *reader = value.reader;
    struct table_block block = {.separator = key};
    if (!read_handle(&value, list->table, &block))
        return false;
    /* Otherwise a small file could name one large block many times. */
    if (block.offset < list->end)
        return reader_damaged(reader, block.offset, "blocks overlap");
    list->end = block.offset + block.size + TRAILER_SIZE;
    if ((list->separator_bytes += key.size + sizeof block) > LIMIT_ALL_NAME_BYTES)
        return reader_over_limit(reader, LIMIT_ALL_NAME_BYTES, "bytes of names");
    if (!reader_require(reader, arena_keep(list->arena, &block.separator, reader->error)))
        return false;
    BUFFER_PUSH(&list->blocks, block);
    return true;
}

static bool read_footer(const struct table *table, struct table_block *index, struct error *error)
{
    const struct source *source = table->source;
    bool found;
    if (!table_has_footer(source, &found, error))
        return false;
    if (!found)
        return fail(
            error, ERROR_DAMAGED,
            "%s is truncated or damaged: it does not end in a checkpoint's footer; " COPY_AGAIN,
            source->path);
    AUTO(reader_free) struct reader reader = reader_on(source, error);
    struct wire footer = {&reader, source->size - TABLE_FOOTER_SIZE, source->size};
    struct table_block unused; /* TensorFlow leaves the first one empty */
    return wire_varint(&footer, &unused.offset) && wire_varint(&footer, &unused.size) &&
           read_handle(&footer, table, index);
}

bool table_open(struct table *table, const struct source *source, bool verify, struct arena *arena,
                struct error *error)
{
    *table = (struct table){.source = source, .verify = verify};
    AUTO(arena_free) struct arena scratch = {0};
    struct block_list list = {.table = table, .arena = arena};
    struct table_block index;
    if (read_footer(table, &index, error) &&
        visit_entries(table, &index, add_block, &list, &scratch, error)) {
        table->block_count = BUFFER_COUNT(&list.blocks, struct table_block);
        if (table->block_count)
            table->blocks = arena_adopt(arena, &list.blocks, error);
        else if (buffer_ok(&list.blocks, error))
            error_set(error, ERROR_DAMAGED, "%s is a table with nothing in it; " COPY_AGAIN,
                      source->path);
    }
    buffer_free(&list.blocks);
    return table->blocks;
}

size_t table_block_for(const struct table *table, struct span key)
{
    return span_lower_bound(key, table->blocks, table->block_count, sizeof *table->blocks);
}
