#include "formats/tensorflow/checkpoint/write_table.h"

#include "base/crc32c.h"
#include "formats/protobuf/wire.h"
#include "formats/tensorflow/checkpoint/table.h"

/* As TensorFlow has them. */
#define BLOCK_SIZE (256 * KIB)
#define ENTRIES_PER_RESTART 16

static void block_free(struct table_block_writer *block)
{
    buffer_free(&block->entries);
    buffer_free(&block->restarts);
    buffer_free(&block->last_key);
}

void table_writer_free(struct table_writer *table)
{
    appender_free(&table->file);
    block_free(&table->data);
    block_free(&table->index);
}

static void block_add(struct table_block_writer *block, struct span key, struct span value,
                      size_t entries_per_restart)
{
    size_t shared = 0;
    if (block->count++ % entries_per_restart == 0)
        buffer_add_integer(&block->restarts, block->entries.size, sizeof(uint32_t));
    else
        while (shared < MIN(key.size, block->last_key.size) &&
               key.data[shared] == block->last_key.data[shared])
            shared++;
    buffer_add_varint(&block->entries, shared);
    buffer_add_varint(&block->entries, key.size - shared);
    buffer_add_varint(&block->entries, value.size);
    buffer_add_span(&block->entries, span_from(key, shared));
    buffer_add_span(&block->entries, value);
    block->last_key.size = 0;
    buffer_add_span(&block->last_key, key);
}

/* Writes and empties the block, and appends where it went to `handle`. */
static bool block_write(struct table_block_writer *block, struct appender *file,
                        struct buffer *handle, struct error *error)
{
    struct buffer *bytes = &block->entries;
    if (!block->count)
        buffer_add_integer(&block->restarts, 0, sizeof(uint32_t));
    buffer_add_span(bytes, buffer_span(&block->restarts));
    buffer_add_integer(bytes, BUFFER_COUNT(&block->restarts, uint32_t), sizeof(uint32_t));
    buffer_add_varint(handle, appender_position(file));
    buffer_add_varint(handle, bytes->size);
    buffer_add_char(bytes, 0); /* not compressed */
    buffer_add_integer(bytes, crc32c_mask(crc32c(0, bytes->data, bytes->size)), sizeof(uint32_t));
    bool written = buffer_ok(bytes, error) && buffer_ok(&block->restarts, error) &&
                   buffer_ok(&block->last_key, error) && buffer_ok(handle, error) &&
                   appender_add(file, buffer_span(bytes), error);
    bytes->size = block->restarts.size = block->count = 0;
    return written;
}

static bool close_data_block(struct table_writer *table, struct error *error)
{
    AUTO(buffer_free) struct buffer handle = {0};
    if (!block_write(&table->data, &table->file, &handle, error))
        return false;
    block_add(&table->index, buffer_span(&table->data.last_key), buffer_span(&handle), 1);
    return true;
}

bool table_writer_add(struct table_writer *table, struct span key, struct span value,
                      struct error *error)
{
    block_add(&table->data, key, value, ENTRIES_PER_RESTART);
    return table->data.entries.size < BLOCK_SIZE || close_data_block(table, error);
}

bool table_writer_finish(struct table_writer *table, struct error *error)
{
    AUTO(buffer_free) struct buffer footer = {0};
    /* The data block, empty by then, serves as the block of metadata. */
    if ((table->data.count && !close_data_block(table, error)) ||
        !block_write(&table->data, &table->file, &footer, error) ||
        !block_write(&table->index, &table->file, &footer, error))
        return false;
    buffer_add_repeated(&footer, 0, TABLE_FOOTER_SIZE - sizeof(uint64_t) - footer.size);
    buffer_add_integer(&footer, TABLE_MAGIC, sizeof(uint64_t));
    return buffer_ok(&footer, error) && appender_add(&table->file, buffer_span(&footer), error) &&
           appender_flush(&table->file, error);
}
