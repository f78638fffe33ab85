#include "archive/tar_header.h"

#define FIELD(array) ((struct span){array, sizeof(array)})
#define TEXT(array) span_before(FIELD(array), '\0')

/* GNU's old sparse files list extents where ustar has its prefix, and then in whole blocks. */
struct old_extent {
    char start[12];
    char size[12];
};

struct old_sparse_header {
    char before[386];
    struct old_extent extents[4];
    char goes_on;
    char size_with_holes[12];
};

struct old_sparse_block {
    struct old_extent extents[21];
    char goes_on;
};

void tar_entry_clear(struct tar_entry *entry)
{
    buffer_free(&entry->name);
    buffer_free(&entry->target);
    buffer_free(&entry->map);
    *entry = (struct tar_entry){0};
}

/* Takes the digits off the front. False if there are none, or too many. */
static bool take_digits(struct span *text, unsigned base, uint64_t *value)
{
    size_t count = 0;
    for (*value = 0; count < text->size && (unsigned)(text->data[count] - '0') < base; count++)
        if (!multiply_fits(*value, base, value) ||
            !add_fits(*value, (unsigned)(text->data[count] - '0'), value))
            return false;
    *text = span_from(*text, count);
    return count;
}

static bool parse_decimal(struct span text, uint64_t *value)
{
    return take_digits(&text, 10, value) && !text.size;
}

/* Octal, or big-endian after a first byte of 0x80. A blank field is 0. */
static bool parse_number(struct span field, uint64_t *value)
{
    *value = 0;
    if (span_starts_with(field, "\x80")) {
        for (size_t i = 1; i < field.size; i++)
            if (!multiply_fits(*value, 256, value) ||
                !add_fits(*value, (unsigned char)field.data[i], value))
                return false;
        return true;
    }
    while (span_starts_with(field, " "))
        field = span_from(field, 1);
    field = span_before(span_before(field, '\0'), ' ');
    return !field.size || (take_digits(&field, 8, value) && !field.size);
}

/* Some old writers summed signed bytes. */
bool tar_header_has_right_checksum(const struct tar_header *header)
{
    struct tar_header blanked = *header;
    memset(blanked.checksum, ' ', sizeof blanked.checksum);
    int64_t as_signed = 0;
    uint64_t as_unsigned = 0;
    for (size_t i = 0; i < sizeof blanked; i++) {
        as_signed += ((const signed char *)&blanked)[i];
        as_unsigned += ((const unsigned char *)&blanked)[i];
    }
    uint64_t stated;
    return parse_number(FIELD(header->checksum), &stated) && stated &&
           (stated == as_unsigned || stated == (uint64_t)as_signed);
}

bool tar_header_has_magic(struct span head)
{
    return span_starts_with(span_from(head, offsetof(struct tar_header, magic)), "ustar");
}

bool tar_header_size(const struct tar_header *header, uint64_t *size)
{
    return parse_number(FIELD(header->size), size);
}

bool tar_entry_take_numbers(struct tar_entry *entry, struct span text, char separator)
{
    struct span part;
    for (size_t at = 0; span_next_part(text, separator, &at, &part);) {
        uint64_t number;
        if (!parse_decimal(part, &number))
            return false;
        BUFFER_PUSH(&entry->map, number);
    }
    return true;
}

static void replace_text(struct buffer *text, struct span value)
{
    text->size = 0;
    buffer_add_span(text, value);
}

/* GNU has three forms of these. The last puts the map before the data. */
static bool take_sparse_record(struct tar_entry *entry, struct span key, struct span value)
{
    entry->is_sparse = true;
    if (span_is(key, "name"))
        replace_text(&entry->name, value);
    else if (span_is(key, "major"))
        return (entry->has_map_in_data = span_is(value, "1"));
    else if (span_is(key, "size") || span_is(key, "realsize"))
        return parse_decimal(value, &entry->size_with_holes);
    else if (span_among(key, (const char *[]){"offset", "numbytes", "map", NULL}))
        return tar_entry_take_numbers(entry, value, ',');
    return true;
}

static bool take_pax_record(struct tar_entry *entry, struct span key, struct span value)
{
    if (span_starts_with(key, "GNU.sparse."))
        return take_sparse_record(entry, span_after_last(key, '.'), value);
    if (span_is(key, "size"))
        return (entry->has_size = parse_decimal(value, &entry->size));
    /* The path of a sparse file is a made-up one. */
    if (span_is(key, "path") && !(entry->is_sparse && entry->name.size))
        replace_text(&entry->name, value);
    else if (span_is(key, "linkpath"))
        replace_text(&entry->target, value);
    return true;
}

/* Each record is "LENGTH KEY=VALUE\n". */
bool tar_entry_take_pax(struct tar_entry *entry, struct span records)
{
    while (records.size && records.data[0]) {
        struct span after = records;
        uint64_t length;
        if (!take_digits(&after, 10, &length) || length > records.size)
            return false;
        struct span record = span_from(span_head(records, length), records.size - after.size + 1);
        struct span key = span_before(record, '=');
        if (!span_strip_suffix(&record, "\n") ||
            !take_pax_record(entry, key, span_from(record, key.size + 1)))
            return false;
        records = span_from(records, length);
    }
    return true;
}

static bool take_old_extents(struct tar_entry *entry, const struct old_extent *extents,
                             size_t count)
{
    for (size_t i = 0; i < count && extents[i].size[0]; i++) {
        uint64_t pair[2];
        if (!parse_number(FIELD(extents[i].start), &pair[0]) ||
            !parse_number(FIELD(extents[i].size), &pair[1]))
            return false;
        buffer_add(&entry->map, pair, sizeof pair);
    }
    return true;
}

bool tar_entry_take_header(struct tar_entry *entry, const struct tar_header *header,
                           bool *map_goes_on)
{
    if (!entry->name.size) {
        /* GNU's magic ends in spaces, and it keeps other things where the prefix is. */
        if (span_is(TEXT(header->magic), "ustar") && header->prefix[0]) {
            buffer_add_span(&entry->name, TEXT(header->prefix));
            buffer_add_char(&entry->name, '/');
        }
        buffer_add_span(&entry->name, TEXT(header->name));
    }
    if (!entry->target.size)
        buffer_add_span(&entry->target, TEXT(header->target));
    if (!entry->has_size && !tar_header_size(header, &entry->size))
        return false;
    const struct old_sparse_header *sparse = (const struct old_sparse_header *)header;
    *map_goes_on = header->type == 'S' && sparse->goes_on;
    entry->is_sparse |= header->type == 'S';
    return header->type != 'S' ||
           (parse_number(FIELD(sparse->size_with_holes), &entry->size_with_holes) &&
            take_old_extents(entry, sparse->extents, COUNT_OF(sparse->extents)));
}

bool tar_entry_take_map_block(struct tar_entry *entry, const char *block, bool *map_goes_on)
{
    const struct old_sparse_block *sparse = (const struct old_sparse_block *)block;
    *map_goes_on = sparse->goes_on;
    return take_old_extents(entry, sparse->extents, COUNT_OF(sparse->extents));
}
