/* The options are a FlexBuffer: a vector of two strings, the op's name and the NodeDef. */
#include "formats/tflite/flex.h"

#define TYPE_STRING 5
#define TYPE_VECTOR 10

/* A vector or a string, which follows its size. */
struct sequence {
    uint64_t at;
    uint64_t count;
    size_t width; /* of the size, and of a vector's items */
};

/* 0 for one that does not lie within the options. */
static uint64_t number_at(struct reader *reader, struct region options, uint64_t at, size_t width)
{
    uint64_t number = 0;
    if (width <= sizeof number && at < options.size && width <= options.size - at)
        reader_copy(reader, options.offset + at, &number, width);
    return number;
}

/* An offset counts back from where it lies. A byte elsewhere has the type and width of its target.
 */
static struct sequence follow(struct reader *reader, struct region options, uint64_t offset_at,
                              size_t offset_width, uint64_t type_at, unsigned wanted_type)
{
    uint64_t type = number_at(reader, options, type_at, 1);
    struct sequence found = {.at = offset_at - number_at(reader, options, offset_at, offset_width),
                             .width = (size_t)1 << (type & 3)};
    if (type >> 2 == wanted_type)
        found.count = number_at(reader, options, found.at - found.width, found.width);
    return found;
}

bool find_flex_node(struct reader *reader, struct region options, struct region *node)
{
    size_t root_width = number_at(reader, options, options.size - 1, 1);
    uint64_t root_type_at = options.size - 2;
    struct sequence root =
        follow(reader, options, root_type_at - root_width, root_width, root_type_at, TYPE_VECTOR);
    if (root.count != 2)
        return false;
    uint64_t types_at = root.at + 2 * root.width;
    struct sequence text =
        follow(reader, options, root.at + root.width, root.width, types_at + 1, TYPE_STRING);
    *node = (struct region){
        .source = options.source, .offset = options.offset + text.at, .size = text.count};
    return text.count && text.count <= options.size - text.at;
}
