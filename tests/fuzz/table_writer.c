#include "table_writer.h"

#include "base/crc32c.h"
#include "formats/protobuf/wire.h"
#include "fuzz.h"

#include <snappy-c.h>

#define HANDLES_SIZE 40
#define MAGIC 0xDB4775248B80FB57

static void add_entry(struct buffer *block, struct span key, struct span value)
{
    buffer_add_varint(block, 0);
    buffer_add_varint(block, key.size);
    buffer_add_varint(block, value.size);
    buffer_add_span(block, key);
    buffer_add_span(block, value);
}

/* Empties the block into the file, and appends its place to `handle`. */
static void write_block(struct table_writer *writer, struct buffer *block, struct buffer *handle)
{
    struct buffer *out = writer->out;
    size_t start = out->size;
    buffer_add_integer(block, 0, 4); /* one restart, at the start */
    buffer_add_integer(block, 1, 4);
    if (writer->snappy) {
        size_t size = snappy_max_compressed_length(block->size);
        char *room = buffer_room(out, size);
        REQUIRE(room && snappy_compress(block->data, block->size, room, &size) == SNAPPY_OK);
        out->size += size;
    } else {
        buffer_add_span(out, buffer_span(block));
    }
    buffer_add_varint(handle, start);
    buffer_add_varint(handle, out->size - start);
    buffer_add_char(out, (char)writer->snappy);
    buffer_add_integer(out, crc32c_mask(crc32c(0, out->data + start, out->size - start)), 4);
    block->size = 0;
}

static void end_data_block(struct table_writer *writer)
{
    AUTO(buffer_free) struct buffer handle = {0};
    write_block(writer, &writer->block, &handle);
    add_entry(&writer->index, writer->last_key, buffer_span(&handle));
}

void plain_table_add(struct table_writer *writer, struct span key, struct span value)
{
    if (writer->small_blocks && writer->block.size)
        end_data_block(writer);
    add_entry(&writer->block, key, value);
    writer->last_key = key;
}

void plain_table_finish(struct table_writer *writer)
{
    AUTO(buffer_free) struct buffer handles = {0};
    end_data_block(writer);
    write_block(writer, &writer->block, &handles); /* the empty one that every table has */
    write_block(writer, &writer->index, &handles);
    buffer_add_repeated(&handles, 0, HANDLES_SIZE - handles.size);
    buffer_add_span(writer->out, buffer_span(&handles));
    buffer_add_integer(writer->out, MAGIC, 8);
    buffer_free(&writer->block);
    buffer_free(&writer->index);
}
