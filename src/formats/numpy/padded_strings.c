#include "formats/numpy/padded_strings.h"

#include "base/limits.h"
#include "tensor/plain.h"
#include "tensor/strings.h"

#include <endian.h>
#include <unistr.h>

#define SCAN_STEP (16 * KIB)
#define LONGEST_UTF8 4

struct cursor {
    struct reader reader;
    struct buffer utf8;
    struct source utf8_source;
};

static void free_cursor(void *pointer)
{
    struct cursor *cursor = pointer;
    reader_free(&cursor->reader);
    buffer_free(&cursor->utf8);
    free(cursor);
}

static uint64_t fortran_position(struct shape shape, uint64_t element)
{
    uint64_t position = 0;
    for (int axis = shape.rank; axis--; element /= (uint64_t)shape.dims[axis])
        position = position * (uint64_t)shape.dims[axis] + element % (uint64_t)shape.dims[axis];
    return position;
}

/* Forwards, which is cheap in a compressed file too. */
static bool drop_padding(struct reader *reader, struct region *string)
{
    uint64_t length = 0;
    for (uint64_t at = 0; at < string->size; at += SCAN_STEP) {
        size_t size = MIN(string->size - at, SCAN_STEP);
        const char *bytes = reader_view(reader, string->offset + at, size);
        if (!bytes)
            return false;
        while (size && !bytes[size - 1])
            size--;
        length = size ? at + size : length;
    }
    string->size = length;
    return true;
}

static bool convert_to_utf8(struct cursor *cursor, bool big_endian, struct region *string)
{
    struct reader *reader = &cursor->reader;
    cursor->utf8.size = 0;
    for (uint64_t at = string->offset; at < string->offset + string->size; at += sizeof(uint32_t)) {
        uint32_t point;
        uint8_t bytes[LONGEST_UTF8];
        if (!reader_copy(reader, at, &point, sizeof point))
            return false;
        int size = u8_uctomb(bytes, big_endian ? be32toh(point) : point, sizeof bytes);
        if (size < 0)
            return reader_damaged(reader, at, "a string has what is no Unicode character");
        buffer_add(&cursor->utf8, bytes, (size_t)size);
    }
    cursor->utf8_source = source_in_memory(buffer_span(&cursor->utf8), string->source->path);
    *string = whole_of(&cursor->utf8_source);
    return buffer_ok(&cursor->utf8, reader->error);
}

static bool seek_string(struct string_reader *strings, uint64_t element, struct error *error)
{
    const struct tensor *tensor = strings->tensor;
    const struct padded_strings *stored = tensor->stored;
    const struct source *source = stored->data.source;
    struct cursor *cursor = strings->cursor;
    if (!cursor) {
        if (tensor->set->verification != VERIFY_NEVER && !source_verify(source, error))
            return false;
        if (!(cursor = strings->cursor = calloc(1, sizeof *cursor)))
            return fail_memory(error);
        cursor->reader = reader_on(source, error);
    }
    cursor->reader.error = error;
    uint64_t position = stored->is_fortran ? fortran_position(tensor->shape, element) : element;
    strings->string =
        (struct region){source, stored->data.offset + position * stored->width, stored->width};
    if (!drop_padding(&cursor->reader, &strings->string))
        return false;
    if (!stored->is_unicode)
        return true;
    strings->bytes.source = NULL; /* its window is on the last string */
    return convert_to_utf8(cursor, stored->big_endian, &strings->string);
}

static void *add_up_lengths(const void *subject, struct arena *arena, struct error *error)
{
    AUTO(string_reader_free) struct string_reader strings = {.tensor = subject};
    const struct padded_strings *stored = strings.tensor->stored;
    struct string_totals *totals = ARENA_NEW(arena, struct string_totals, 1, error);
    for (uint64_t i = 0; totals && stored->width && i < strings.tensor->elements; i++) {
        if (!seek_string(&strings, i, error))
            return NULL;
        totals->bytes += strings.string.size;
        totals->longest = MAX(totals->longest, strings.string.size);
    }
    return totals;
}

static bool measure_strings(const struct tensor *tensor, struct string_totals *totals,
                            struct error *error)
{
    const struct string_totals *known = memo_get(tensor->set->memo, add_up_lengths, tensor, error);
    if (known)
        *totals = *known;
    return known;
}

static struct region place_of_strings(const struct tensor *tensor)
{
    return ((const struct padded_strings *)tensor->stored)->data;
}

static uint64_t cost_of_strings(const struct tensor *tensor)
{
    return place_of_strings(tensor).size;
}

bool store_padded_strings(struct tensor_list *list, struct tensor *tensor,
                          struct padded_strings strings, struct error *error)
{
    static const struct storage storage = {.cost = cost_of_strings,
                                           .place = place_of_strings,
                                           .measure_strings = measure_strings,
                                           .seek_string = seek_string,
                                           .free_cursor = free_cursor};
    if (!range_fits(strings.data.offset, strings.data.size, strings.data.source->size))
        return reject_as_cut(list, tensor, strings.data, error);
    /* A Unicode string is converted in memory, and strings without bytes still take time. */
    if ((strings.is_unicode && strings.width > LIMIT_MESSAGE_BYTES) ||
        (!strings.width && tensor->elements > LIMIT_FILLED_STRING_BYTES))
        return tensor_list_reject(list, tensor, ERROR_LIMIT,
                                  "has strings that are past a limit; see LIMITS in smfs(1)",
                                  error);
    struct padded_strings *stored = ARENA_NEW(list->arena, struct padded_strings, 1, error);
    if (!stored)
        return false;
    *stored = strings;
    tensor->stored = stored;
    tensor->storage = &storage;
    return true;
}
