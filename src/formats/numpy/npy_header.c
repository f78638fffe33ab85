#include "formats/numpy/npy_header.h"

#include "base/limits.h"

#include <ctype.h>
#include <inttypes.h>

#define VERSION_END 8
#define NEWEST_VERSION 3

static struct span trimmed(struct span text)
{
    while (text.size && isspace((unsigned char)text.data[0]))
        text = span_from(text, 1);
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Takes what comes before the first separator outside of quotes and brackets, or else everything.
 */
static struct span take_until(struct span *text, char separator)
{
    size_t end = 0;
    size_t depth = 0;
    for (char quote = 0; end < text->size; end++) {
        char next = text->data[end];
        if (quote && next == '\\')
            end++;
        else if (quote)
            quote = (char)(next == quote ? 0 : quote);
        else if (next == '\'' || next == '"')
            quote = next;
        else if (next == '(' || next == '[' || next == '{')
            depth++;
        else if (next == ')' || next == ']' || next == '}')
            depth--;
        else if (next == separator && !depth)
            break;
    }
    struct span taken = trimmed(span_head(*text, end));
    *text = trimmed(span_from(*text, end + 1));
    return taken;
}

/* Removes a pair of brackets or quotes, if the text is within them. */
static bool unwrap(struct span *text, const char pair[2])
{
    if (text->size < 2 || text->data[0] != pair[0] || text->data[text->size - 1] != pair[1])
        return false;
    *text = trimmed((struct span){text->data + 1, text->size - 2});
    return true;
}

/* Python 2 may put a u before a string. */
static struct span unquoted(struct span text)
{
    struct span inner = span_starts_with(text, "u") ? span_from(text, 1) : text;
    return unwrap(&inner, "''") || unwrap(&inner, "\"\"") ? inner : text;
}

/* Counts all dimensions, and stores those within the limit. Python 2 may put an L after each. */
static bool parse_dims(struct span tuple, int64_t *dims, size_t *rank)
{
    if (!unwrap(&tuple, "()"))
        return false;
    for (*rank = 0; tuple.size; ++*rank) {
        struct span digits = take_until(&tuple, ',');
        uint64_t dim;
        span_strip_suffix(&digits, "L");
        if (!span_to_decimal(digits, &dim) || dim > INT64_MAX)
            return false;
        if (*rank < LIMIT_RANK)
            dims[*rank] = (int64_t)dim;
    }
    return true;
}

static bool parse_header(struct span text, const char *path, struct array *array,
                         struct arena *arena, struct error *error)
{
    struct span descr = {0};
    struct span order = {0};
    struct span tuple = {0};
    text = trimmed(text);
    for (bool is_dict = unwrap(&text, "{}"); is_dict && text.size;) {
        struct span key = unquoted(take_until(&text, ':'));
        struct span value = take_until(&text, ',');
        if (span_is(key, "descr"))
            descr = unquoted(value);
        else if (span_is(key, "fortran_order"))
            order = value;
        else if (span_is(key, "shape"))
            tuple = value;
    }
    int64_t dims[LIMIT_RANK];
    size_t rank;
    array->is_fortran = span_is(order, "True");
    if (!descr.size || !(array->is_fortran || span_is(order, "False")) ||
        !parse_dims(tuple, dims, &rank))
        return fail(error, ERROR_DAMAGED,
                    "%s is damaged: its header does not give a type, an order and a "
                    "shape; " COPY_AGAIN,
                    path);
    array->type = array_type_of(descr);
    return shape_keep(&array->shape, dims, rank, path, arena, error);
}

/* Reads on, until the buffer has that many of the source's first bytes. */
static bool read_up_to(const struct source *source, uint64_t end, struct buffer *start,
                       struct error *error)
{
    if (end > source->size)
        return fail_cut_header(source, end, error);
    size_t offset = start->size;
    char *room = buffer_room(start, end - offset);
    if (!buffer_ok(start, error))
        return false;
    start->size = end;
    return source_read_step(source, offset, room, end - offset, error);
}

bool npy_read_header(const struct source *source, struct array *array, struct arena *arena,
                     struct error *error)
{
    AUTO(buffer_free) struct buffer start = {0};
    if (!read_up_to(source, VERSION_END + sizeof(uint16_t), &start, error))
        return false;
    if (!span_starts_with(buffer_span(&start), NPY_MAGIC))
        return fail(error, ERROR_DAMAGED, "%s does not begin as an npy file does; " COPY_AGAIN,
                    source->path);
    unsigned version = (uint8_t)start.data[strlen(NPY_MAGIC)];
    if (!version || version > NEWEST_VERSION)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s is in version %u of the npy format, which this smfs does not know; update "
                    "smfs",
                    source->path, version);
    size_t text_start = VERSION_END + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    uint64_t size = 0;
    if (version > 1 && !read_up_to(source, text_start, &start, error))
        return false;
    memcpy(&size, start.data + VERSION_END, text_start - VERSION_END);
    if (size > LIMIT_NPY_HEADER_BYTES)
        return fail_over_limit(error, source->path, LIMIT_NPY_HEADER_BYTES, "bytes of header");
    if (!read_up_to(source, text_start + size, &start, error))
        return false;
    if (span_ends_with(buffer_span(&start), "\r"))
        return fail(error, ERROR_DAMAGED,
                    "%s was copied as text, which has shifted its values; copy it again as binary",
                    source->path);
    array->data = (struct region){source, start.size, source->size - start.size};
    return parse_header(span_from(buffer_span(&start), text_start), source->path, array, arena,
                        error);
}
