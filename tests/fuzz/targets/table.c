/* A table file: read without its checksums, with them, and with those of its blocks repaired. */
#include "formats/tensorflow/checkpoint/table.h"

#include "base/crc32c.h"
#include "fuzz.h"

#define FOOTER_SIZE 48

static bool read_value(void *context, struct span key, struct wire value)
{
    uint32_t *digest = context;
    struct reader *reader = value.reader;
    *digest = crc32c(*digest, key.data, key.size);
    REQUIRE(value.at <= value.end && value.end <= reader->source->size);
    return reader_require(
        reader, source_crc32c(reader->source, value.at, wire_size(value), digest, reader->error));
}

static bool read_table(struct span bytes, bool verify, uint32_t *digest)
{
    AUTO(arena_free) struct arena arena = {0};
    struct windowed_source file = windowed_source(bytes);
    struct error error = {0};
    struct table table;
    bool read = table_open(&table, &file.source, verify, &arena, &error);
    *digest = 0;
    for (size_t i = 0; read && i < table.block_count; i++) {
        REQUIRE(table_block_for(&table, table.blocks[i].separator) == i);
        read = table_visit_block(&table, i, read_value, digest, &arena, &error);
    }
    if (!read)
        require_explained(&error);
    return read;
}

static void repair_block(struct buffer *bytes, uint64_t offset, uint64_t size)
{
    uint32_t masked = crc32c_mask(crc32c(0, bytes->data + offset, size + 1));
    memcpy(bytes->data + offset + size + 1, &masked, sizeof masked);
}

static void repair(struct buffer *bytes)
{
    AUTO(arena_free) struct arena arena = {0};
    struct source source = source_in_memory(buffer_span(bytes), "input");
    struct error error;
    struct table table;
    if (!table_open(&table, &source, false, &arena, &error))
        return;
    AUTO(reader_free) struct reader reader = reader_on(&source, &error);
    struct wire footer = {&reader, source.size - FOOTER_SIZE, source.size};
    uint64_t handles[4];
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        REQUIRE(wire_varint(&footer, &handles[i]));
    for (size_t i = 0; i < table.block_count; i++)
        repair_block(bytes, table.blocks[i].offset, table.blocks[i].size);
    repair_block(bytes, handles[2], handles[3]);
}

/* Verifying can only refuse; it never changes what is read. */
static void read_both_ways(struct span bytes)
{
    uint32_t verified;
    uint32_t unverified;
    bool is_readable = read_table(bytes, false, &unverified);
    if (read_table(bytes, true, &verified))
        REQUIRE(is_readable && verified == unverified);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(buffer_free) struct buffer repaired = {0};
    buffer_add(&repaired, data, size);
    repair(&repaired);
    read_both_ways(span_of_input(data, size));
    read_both_ways(buffer_span(&repaired));
    return 0;
}
