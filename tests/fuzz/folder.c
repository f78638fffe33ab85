#include "folder.h"

#include "base/crc32c.h"
#include "checkpoint.pb-c.h"
#include "formats/protobuf/message.h"
#include "formats/tensorflow/elements.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/types.h"
#include "fuzz.h"
#include "table_writer.h"

#include <unistd.h>

enum {
    FOLDER_FLAGS = 1,
    FOLDER_FILE = 2,
    FOLDER_NOTES = 3,
    FILE_NAME = 1,
    FILE_CONTENT = 2,
    FILE_ENTRY = 3,
    BUNDLE_ENTRY_SIZE = 5,
    BUNDLE_ENTRY_CHECKSUM = 6,
};

static const char *const names[] = {
#include "file_names.inc"
};

struct file {
    const char *message; /* NULL if the input has none of that name */
    size_t size;
    struct span content;
};

/* The reader is on memory. */
static struct span span_of_wire(struct wire wire)
{
    return (struct span){wire.reader->source->bytes + wire.at, wire_size(wire)};
}

static struct span shard_of(const struct file *index, const struct file *files, uint32_t shard)
{
    size_t first = (size_t)(index - files) + 1;
    for (size_t i = first; i < COUNT_OF(names) && span_contains(span_of(names[i]), ".data-"); i++)
        if (files[i].message && shard-- == 0)
            return files[i].content;
    return SPAN("");
}

static bool stored_checksum(struct region region, const struct dtype *dtype, uint64_t count,
                            uint32_t *crc, struct arena *arena, struct error *error)
{
    struct elements elements;
    if (!range_fits(region.offset, region.size, region.source->size))
        return false;
    if (dtype->kind != KIND_STRING && dtype->kind != KIND_OPAQUE)
        return source_crc32c(region.source, region.offset, region.size, crc, error);
    return count <= region.size &&
           elements_in_bundle(&elements, region, dtype, count, arena, error) &&
           elements_bundle_crc32c(&elements, false, crc, error);
}

/* Of a field that comes twice the last one counts, so a repair is appended. */
static void repair_entry(struct buffer *value, const struct file *index, const struct file *files,
                         uint64_t flags)
{
    AUTO(arena_free) struct arena arena = {0};
    struct error error;
    struct source stored = source_in_memory(buffer_span(value), "entry");
    AUTO(reader_free) struct reader reader = reader_on(&stored, &error);
    const Tf__BundleEntry *entry = message_unpack_flat(wire_on(&reader, whole_of(&stored)),
                                                       &tf__bundle_entry__descriptor, &arena);
    struct shape shape;
    uint64_t count;
    if (!entry || !shape_from_message(&shape, entry->shape, "entry", &arena, &error) ||
        !shape_elements(shape, &count))
        return;
    const struct dtype *dtype = dtype_of((uint32_t)entry->dtype);
    struct source shard =
        source_in_memory(shard_of(index, files, (uint32_t)entry->shard_id), "shard");
    struct region region = {&shard, (uint64_t)entry->offset, (uint64_t)entry->size};
    if (flags & FOLDER_REPAIR_SIZES && dtype->size) {
        region.size = count * dtype->size;
        buffer_add_varint(value, VARINT_TAG(BUNDLE_ENTRY_SIZE));
        buffer_add_varint(value, region.size);
    }
    uint32_t crc = 0;
    if (flags & FOLDER_REPAIR_CHECKSUMS &&
        stored_checksum(region, dtype, count, &crc, &arena, &error)) {
        buffer_add_varint(value, WIRE_TAG(BUNDLE_ENTRY_CHECKSUM, WIRE_FIXED32));
        buffer_add_integer(value, crc32c_mask(crc), sizeof crc);
    }
}

struct entry {
    struct span key;
    struct span value;
};

static void encode_file(struct buffer *out, const struct file *file, const struct file *files,
                        uint64_t flags)
{
    struct error error;
    struct source source = source_in_memory((struct span){file->message, file->size}, "file");
    AUTO(reader_free) struct reader reader = reader_on(&source, &error);
    AUTO(buffer_free) struct buffer list = {0};
    struct wire message = wire_on(&reader, whole_of(&source));
    for (struct wire body; wire_next_body(&message, FILE_ENTRY, &body);) {
        struct entry entry = {span_of_wire(wire_find(body, ENTRY_KEY)),
                              span_of_wire(wire_find(body, ENTRY_VALUE))};
        BUFFER_PUSH(&list, entry);
    }
    struct entry *entries = BUFFER_ITEMS(&list, struct entry);
    size_t count = BUFFER_COUNT(&list, struct entry);
    if (!count) {
        buffer_add_span(out, file->content);
        return;
    }
    sort_items(entries, count, sizeof *entries, span_order);
    struct table_writer table = {
        .out = out, .small_blocks = flags & FOLDER_SMALL_BLOCKS, .snappy = flags & FOLDER_SNAPPY};
    for (size_t i = 0; i < count; i++) {
        AUTO(buffer_free) struct buffer value = {0};
        buffer_add_span(&value, entries[i].value);
        if (entries[i].key.size && span_ends_with(span_of(names[file - files]), ".index"))
            repair_entry(&value, file, files, flags);
        plain_table_add(&table, entries[i].key, buffer_span(&value));
    }
    plain_table_finish(&table);
}

const char *folder_path(struct folder *folder, struct span name)
{
    struct error error;
    const char *path =
        arena_printf(&folder->arena, &error, "%s/%.*s", folder->path, (int)name.size, name.data);
    REQUIRE(path);
    return path;
}

struct folder folder_new(void)
{
    struct error error;
    struct folder folder = {.notes = SPAN("")};
    const char *parent = getenv("TMPDIR");
    char *path = arena_printf(&folder.arena, &error, "%s/fuzz.XXXXXX", parent ? parent : "/tmp");
    REQUIRE(path && mkdtemp(path));
    folder.path = path;
    return folder;
}

const char *folder_add(struct folder *folder, const char *name, struct span content)
{
    size_t number = 0;
    while (strcmp(names[number], name) != 0)
        REQUIRE(++number < COUNT_OF(names));
    if (span_parent(span_of(name)).size)
        mkdir(folder_path(folder, span_parent(span_of(name))), 0700);
    const char *path = folder_path(folder, span_of(name));
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(content.data, 1, content.size, file) == content.size);
    REQUIRE(fclose(file) == 0);
    folder->written |= (uint64_t)1 << number;
    return path;
}

struct folder folder_write(struct span input)
{
    struct error error;
    struct folder folder = folder_new();
    struct file files[COUNT_OF(names)] = {0};
    struct source source = source_in_memory(input, "input");
    AUTO(reader_free) struct reader reader = reader_on(&source, &error);
    struct wire message = wire_on(&reader, whole_of(&source));
    for (struct field field; wire_next(&message, &field);) {
        if (field.tag == VARINT_TAG(FOLDER_FLAGS))
            folder.flags = field.value;
        if (field.tag == BYTES_TAG(FOLDER_NOTES))
            folder.notes = span_of_wire(field.body);
        if (field.tag == BYTES_TAG(FOLDER_FILE))
            files[wire_find_varint(field.body, FILE_NAME) % COUNT_OF(names)] =
                (struct file){span_of_wire(field.body).data, wire_size(field.body),
                              span_of_wire(wire_find(field.body, FILE_CONTENT))};
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!files[i].message)
            continue;
        AUTO(buffer_free) struct buffer content = {0};
        encode_file(&content, &files[i], files, folder.flags);
        folder_add(&folder, names[i], buffer_span(&content));
    }
    return folder;
}

void folder_remove(struct folder *folder)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct span name = span_of(names[i]);
        if (!(folder->written >> i & 1))
            continue;
        REQUIRE(unlink(folder_path(folder, name)) == 0);
        if (span_parent(name).size)
            rmdir(folder_path(folder, span_parent(name))); /* succeeds after its last file */
    }
    REQUIRE(rmdir(folder->path) == 0);
    arena_free(&folder->arena);
}
