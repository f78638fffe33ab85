#include "formats/orbax/ocdbt.h"

#include "archive/zstd.h"
#include "base/crc32c.h"
#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/orbax/layout.h"
#include "formats/protobuf/wire.h"

#include <inttypes.h>

#define MANIFEST_MAGIC "\x0C\xDB\x3A\x2A"
#define NODE_MAGIC "\x0C\xDB\x20\xDE"
#define MAGIC_SIZE 4
#define FIXED_HEADER_SIZE (MAGIC_SIZE + sizeof(uint64_t))
#define UUID_SIZE 16
#define LEAST_NODE_COST (4 * KIB) /* so that the budget also bounds how many are tried */

enum {
    COMPRESSION_NONE,
    COMPRESSION_ZSTD
};
enum {
    MANIFEST_SINGLE
};
enum {
    VALUE_INLINE,
    VALUE_INDIRECT
};

struct database {
    struct key_store *store;
    uint64_t bytes_left; /* for nodes, and for the names that they spell out */
};

struct file_entry {
    struct data_file *file;
    size_t base_size; /* this much of its name starts the names in the nodes that it holds */
};

/* How a node is reached. */
struct link {
    struct file_entry place;
    uint64_t offset;
    uint64_t size;
    uint64_t height;
    struct span key_prefix;
};

/* The body of a node or of the manifest. Its fields lie column by column. */
struct body {
    struct database *database;
    struct source source;
    struct reader reader;
    struct wire rest;
    struct buffer files; /* of struct file_entry */
};

static void body_free(struct body *body)
{
    reader_free(&body->reader);
    buffer_free(&body->files);
}

static bool spend(struct database *database, uint64_t bytes, struct error *error)
{
    if (bytes > database->bytes_left)
        return fail_over_limit(error, database->store->folder, LIMIT_INDEX_BYTES, "bytes of index");
    database->bytes_left -= bytes;
    return true;
}

/* These give 0 once the reader has failed. */

static uint64_t next_number(struct wire *column)
{
    uint64_t number;
    return wire_varint(column, &number) ? number : 0;
}

static struct span next_bytes(struct wire *column, uint64_t size)
{
    struct wire bytes;
    if (!wire_take(column, size, &bytes))
        return SPAN("");
    return (struct span){.data = column->reader->source->bytes + bytes.at, .size = size};
}

static uint64_t next_byte(struct wire *column)
{
    struct span byte = next_bytes(column, 1);
    return byte.size ? (uint8_t)byte.data[0] : 0;
}

/* Passes over so many numbers, and returns a cursor at the first. */
static struct wire take_column(struct wire *rest, uint64_t count)
{
    struct wire column = *rest;
    for (uint64_t i = 0; i < count && !rest->reader->failed; i++)
        next_number(rest);
    column.end = rest->at;
    return column;
}

static uint64_t sum_of(struct wire column)
{
    uint64_t sum = 0;
    while (wire_size(column) && !column.reader->failed)
        if (!add_fits(sum, next_number(&column), &sum))
            return UINT64_MAX;
    return sum;
}

static bool malformed(struct body *body, const char *what)
{
    reader_damaged(&body->reader, body->rest.at, what);
    return false;
}

/* Names that each start with a part of the one before, and all with one prefix. */
struct names {
    struct wire shared_sizes;
    struct wire own_sizes;
    struct wire own_bytes;
    struct span prefix;
    struct span last; /* with the prefix; zeroed before the first */
};

static struct names take_name_sizes(struct wire *rest, uint64_t count, struct span prefix)
{
    struct names names = {.prefix = prefix};
    names.shared_sizes = take_column(rest, count ? count - 1 : 0);
    names.own_sizes = take_column(rest, count);
    return names;
}

static bool take_name_bytes(struct wire *rest, struct names *names)
{
    return wire_take(rest, sum_of(names->own_sizes), &names->own_bytes);
}

/* Makes the next name the last one. It lives as long as the store. */
static bool next_name(struct body *body, struct names *names)
{
    struct span start = names->prefix;
    if (names->last.data) {
        uint64_t shared = next_number(&names->shared_sizes);
        if (shared > names->last.size - start.size)
            return malformed(body, "a name starts with more than the one before it has");
        start = span_head(names->last, start.size + shared);
    }
    struct span own = next_bytes(&names->own_bytes, next_number(&names->own_sizes));
    size_t size = start.size + own.size;
    if (!reader_require(&body->reader, spend(body->database, size + 1, body->reader.error)))
        return false;
    char *name = reader_allocate(&body->reader, &body->database->store->arena, size + 1, 1);
    if (!name)
        return false;
    memcpy(mempcpy(name, start.data, start.size), own.data, own.size);
    names->last = (struct span){.data = name, .size = size};
    return true;
}

static bool read_file_table(struct body *body, struct span base)
{
    struct error *error = body->reader.error;
    uint64_t count = next_number(&body->rest);
    if (count > LIMIT_ORBAX_FILES)
        return reader_over_limit(&body->reader, LIMIT_ORBAX_FILES, "files");
    struct names names = take_name_sizes(&body->rest, count, base);
    struct wire base_sizes = take_column(&body->rest, count);
    if (!take_name_bytes(&body->rest, &names))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t base_size = next_number(&base_sizes);
        if (!next_name(body, &names))
            return false;
        if (base_size > names.last.size - base.size)
            return malformed(body, "the base of a file's name is longer than the name");
        struct file_entry entry = {.file = key_store_file(body->database->store, names.last, error),
                                   .base_size = base.size + base_size};
        if (!entry.file)
            return false;
        BUFFER_PUSH(&body->files, entry);
    }
    return buffer_ok(&body->files, error);
}

static bool find_file(struct body *body, uint64_t number, struct file_entry *entry)
{
    if (body->reader.failed || number >= BUFFER_COUNT(&body->files, struct file_entry))
        return malformed(body, "an entry names no data file");
    *entry = BUFFER_ITEMS(&body->files, struct file_entry)[number];
    return true;
}

/* The columns that say where nodes lie. */
struct places {
    struct wire files;
    struct wire offsets;
    struct wire sizes;
};

static struct places take_places(struct wire *rest, uint64_t count)
{
    struct places places;
    places.files = take_column(rest, count);
    places.offsets = take_column(rest, count);
    places.sizes = take_column(rest, count);
    return places;
}

static bool next_place(struct body *body, struct places *places, struct link *link)
{
    link->offset = next_number(&places->offsets);
    link->size = next_number(&places->sizes);
    return find_file(body, next_number(&places->files), &link->place);
}

static bool check_envelope(struct span whole, const char *magic, bool verifies, const char *what,
                           struct error *error)
{
    uint64_t size;
    uint32_t crc;
    if (whole.size < FIXED_HEADER_SIZE + sizeof crc || !span_starts_with(whole, magic))
        return fail(error, ERROR_DAMAGED, "%s is damaged: it %s; " COPY_AGAIN, what,
                    whole.size ? "does not start as OCDBT does" : "is empty");
    memcpy(&size, whole.data + MAGIC_SIZE, sizeof size);
    if (size != whole.size)
        return fail(error, size > whole.size ? ERROR_SHORT_SHARD : ERROR_DAMAGED,
                    "%s holds %zu of %" PRIu64 " bytes; " COPY_AGAIN, what, whole.size, size);
    memcpy(&crc, whole.data + size - sizeof crc, sizeof crc);
    if (verifies && crc != crc32c(0, whole.data, size - sizeof crc))
        return fail(error, ERROR_CHECKSUM, "%s fails its checksum; " COPY_AGAIN OR_NOVERIFY, what);
    return true;
}

static bool fail_too_new(const char *what, struct error *error)
{
    return fail(error, ERROR_UNSUPPORTED,
                "%s is of a kind of OCDBT that smfs cannot read; update smfs, or save the "
                "checkpoint again with Orbax's defaults",
                what);
}

/* Takes what lies between the header and the checksum out of its compression. */
static bool unpack(struct database *database, struct span whole, const char *what,
                   struct buffer *out, struct error *error)
{
    struct source source = source_in_memory(whole, what);
    AUTO(reader_free) struct reader reader = reader_on(&source, error);
    struct wire rest = {
        .reader = &reader, .at = FIXED_HEADER_SIZE, .end = whole.size - sizeof(uint32_t)};
    uint64_t version = next_number(&rest);
    uint64_t compression = next_number(&rest);
    struct span packed = next_bytes(&rest, wire_size(rest));
    if (reader.failed)
        return false;
    if (version != 0 || compression > COMPRESSION_ZSTD)
        return fail_too_new(what, error);
    if (compression == COMPRESSION_NONE) {
        buffer_add_span(out, packed);
        return buffer_ok(out, error);
    }
    bool is_unpacked = zstd_decompress(packed, LIMIT_INDEX_BYTES, out, what, error);
    return spend(database, out->size, error) && is_unpacked;
}

/* The bytes of the body stay with the model, since values lie among them. */
static bool body_open(struct body *body, struct region region, const char *magic, const char *what,
                      struct error *error)
{
    struct database *database = body->database;
    struct model *model = database->store->model;
    bool verifies = model->options.verification != VERIFY_NEVER;
    AUTO(buffer_free) struct buffer stored = {0};
    AUTO(buffer_free) struct buffer unpacked = {0};
    if (!spend(database, region.size, error))
        return false;
    char *room = buffer_room(&stored, region.size);
    if (!room)
        return fail_memory(error);
    struct span whole = {.data = room, .size = region.size};
    if (!source_read(region.source, region.offset, room, region.size, error) ||
        !check_envelope(whole, magic, verifies, what, error) ||
        !unpack(database, whole, what, &unpacked, error))
        return false;
    struct span bytes = buffer_span(&unpacked);
    if (!arena_keep(&model->arena, &bytes, error))
        return false;
    body->source = source_in_memory(bytes, what);
    body->reader = reader_on(&body->source, error);
    body->rest = wire_on(&body->reader, whole_of(&body->source));
    return true;
}

static struct data_file *file_for_inline_values(const struct body *body, const char *path,
                                                struct error *error)
{
    struct key_store *store = body->database->store;
    struct source *source = ARENA_NEW(&store->model->arena, struct source, 1, error);
    struct data_file *file = source ? ARENA_NEW(&store->arena, struct data_file, 1, error) : NULL;
    if (!file)
        return NULL;
    *source = body->source;
    source->path = path;
    *file = (struct data_file){.source = source, .is_node = true};
    return file;
}

static bool add_in_order(struct body *body, struct stored_value value)
{
    struct key_store *store = body->database->store;
    size_t count = BUFFER_COUNT(&store->values, struct stored_value);
    const struct stored_value *values = BUFFER_ITEMS(&store->values, struct stored_value);
    if (count && span_compare(values[count - 1].key, value.key) >= 0)
        return malformed(body, "its keys are out of order");
    return key_store_add(store, value, body->reader.error);
}

static bool read_leaf(struct body *body, const struct link *link, uint64_t count)
{
    struct wire *rest = &body->rest;
    struct names keys = take_name_sizes(rest, count, link->key_prefix);
    take_name_bytes(rest, &keys);
    struct wire sizes = take_column(rest, count);
    struct wire kinds = take_column(rest, count);
    uint64_t indirect_count = sum_of(kinds);
    struct wire files = take_column(rest, indirect_count);
    struct wire offsets = take_column(rest, indirect_count);
    if (body->reader.failed)
        return false;
    struct data_file *node =
        file_for_inline_values(body, link->place.file->source->path, body->reader.error);
    if (!node)
        return false;
    for (uint64_t i = 0; i < count; i++) {
        struct stored_value value = {.file = node, .offset = rest->at, .size = next_number(&sizes)};
        uint64_t kind = next_number(&kinds);
        if (kind > VALUE_INDIRECT || value.size == WHOLE_FILE)
            return malformed(body, "a value is of no known kind");
        if (kind == VALUE_INLINE) {
            next_bytes(rest, value.size);
        } else {
            struct file_entry place = {0};
            if (!find_file(body, next_number(&files), &place))
                return false;
            value.file = place.file;
            value.offset = next_number(&offsets);
        }
        if (!next_name(body, &keys))
            return false;
        value.key = keys.last;
        if (!add_in_order(body, value))
            return false;
    }
    return true;
}

static bool read_node(struct database *database, const struct link *link, struct error *error);

static bool read_interior(struct body *body, const struct link *link, uint64_t count)
{
    struct error *error = body->reader.error;
    struct names keys = take_name_sizes(&body->rest, count, link->key_prefix);
    struct wire prefix_sizes = take_column(&body->rest, count);
    take_name_bytes(&body->rest, &keys);
    struct places places = take_places(&body->rest, count);
    for (uint64_t i = 0; i < count; i++) {
        struct link child = {.height = link->height - 1};
        uint64_t prefix_size = next_number(&prefix_sizes);
        if (!next_place(body, &places, &child) || !next_name(body, &keys))
            return false;
        if (prefix_size > keys.last.size - keys.prefix.size)
            return malformed(body, "the prefix of a subtree is longer than its first key");
        child.key_prefix = span_head(keys.last, keys.prefix.size + prefix_size);
        if (!read_node(body->database, &child, error) &&
            !key_store_note_loss(body->database->store, error))
            return false;
    }
    return true;
}

/* Each level is lower than the one above, which bounds the recursion. */
static bool read_node(struct database *database, const struct link *link, struct error *error)
{
    struct stored_value stored = {.key = SPAN("the index"),
                                  .file = link->place.file,
                                  .offset = link->offset,
                                  .size = link->size};
    struct region region;
    if (!keep_going(error) || !spend(database, LEAST_NODE_COST, error) ||
        !key_store_locate(database->store, &stored, &region, error))
        return false;
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(body_free) struct body body = {.database = database};
    const char *what = arena_printf(&scratch, error, "%s: the node at byte %" PRIu64,
                                    region.source->path, region.offset);
    if (!what || !body_open(&body, region, NODE_MAGIC, what, error))
        return false;
    if (next_byte(&body.rest) != link->height)
        return malformed(&body, "it has the wrong height");
    if (!read_file_table(&body, span_head(link->place.file->name, link->place.base_size)))
        return false;
    uint64_t count = next_number(&body.rest);
    if (!count)
        return malformed(&body, "it has no entries");
    return link->height ? read_interior(&body, link, count) : read_leaf(&body, link, count);
}

static bool pass_config(struct body *body)
{
    struct wire *rest = &body->rest;
    next_bytes(rest, UUID_SIZE);
    if (next_number(rest) != MANIFEST_SINGLE)
        return fail_too_new(body->source.path, body->reader.error);
    take_column(rest, 2); /* the most bytes of an inline value, and of a node */
    next_byte(rest);      /* the arity of the tree of versions */
    if (next_number(rest) != COMPRESSION_NONE)
        next_bytes(rest, sizeof(int32_t)); /* its level */
    return !body->reader.failed;
}

/* The manifest itself lists the latest versions. Only older ones lie in the tree of versions. */
static bool read_latest_version(struct body *body)
{
    struct wire *rest = &body->rest;
    uint64_t count = next_number(rest);
    if (!count)
        return malformed(body, "it lists no version");
    take_column(rest, count); /* their numbers */
    struct wire heights;
    wire_take(rest, count, &heights);
    struct places places = take_places(rest, count);
    struct wire key_counts = take_column(rest, count);
    struct link root = {.key_prefix = SPAN("")};
    uint64_t key_count = 0;
    for (uint64_t i = 0; i < count; i++) {
        root.height = next_byte(&heights);
        key_count = next_number(&key_counts);
        if (!next_place(body, &places, &root))
            return false;
    }
    if (root.height > LIMIT_ORBAX_DEPTH)
        return reader_over_limit(&body->reader, LIMIT_ORBAX_DEPTH, "levels of nodes");
    return !key_count || read_node(body->database, &root, body->reader.error);
}

static bool read_manifest(struct database *database, const struct source *manifest,
                          struct error *error)
{
    AUTO(body_free) struct body body = {.database = database};
    return body_open(&body, whole_of(manifest), MANIFEST_MAGIC, manifest->path, error) &&
           pass_config(&body) && read_file_table(&body, SPAN("")) && read_latest_version(&body);
}

bool ocdbt_list(struct key_store *store, const struct source *manifest, struct error *error)
{
    struct database database = {.store = store, .bytes_left = LIMIT_INDEX_BYTES};
    store->is_database = true;
    if (manifest)
        return read_manifest(&database, manifest, error) || key_store_note_loss(store, error);
    /* A tree without arrays needs no manifest, so only the tensors that miss it say so. */
    error_set(error, ERROR_MISSING_SHARD,
              "%s has no " MANIFEST_FILE ", which says where its tensors lie; " COPY_AGAIN,
              store->folder);
    store->loss = arena_fault(&store->arena, error);
    return store->loss;
}
