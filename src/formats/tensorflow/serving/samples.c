#include "formats/tensorflow/serving/samples.h"

#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/nodes.h"

#include <resolv.h>

/* One black pixel. The op for JPEG decodes it too. */
static const char png[] = "\211PNG\15\12\32\12\0\0\0\15IHDR\0\0\0\1\0\0\0\1\10\2"
                          "\0\0\0\220wS\336\0\0\0\14IDATx\332c\140\140\140\0\0\0\4\0"
                          "\1\310\352\353\371\0\0\0\0IEND\256B\140\202";

/* One silent sample. */
static const char wav[] = "RIFF\46\0\0\0WAVEfmt\40\20\0\0\0\1\0\1\0\200\76"
                          "\0\0\0\175\0\0\2\0\20\0data\2\0\0\0\0\0";

/* The op has an input with the default of each column. */
static struct sample csv_line(const struct step *step, struct reader *reader, struct arena *arena)
{
    struct span mark = wire_name(
        wire_find(node_attribute(step->vertex->node, "field_delim", reader), ATTR_STRING));
    size_t size = 2 * (size_t)step->input_count - 2;
    char *line = size ? reader_allocate(reader, arena, size, 1) : NULL;
    if (!line)
        return (struct sample){0};
    for (size_t i = 0; i < size; i++)
        line[i] = (char)(i % 2 == 0 ? '0' : mark.size ? mark.data[0] : ',');
    return (struct sample){{line, size - 1}};
}

/* A TensorProto with only a dtype is a zero. */
static struct sample zero_tensor(const struct step *step, struct reader *reader,
                                 struct arena *arena)
{
    uint64_t type =
        wire_find_varint(node_attribute(step->vertex->node, "out_type", reader), ATTR_TYPE);
    char *proto = type <= INT8_MAX ? reader_allocate(reader, arena, 2, 1) : NULL;
    if (!proto)
        return (struct sample){0};
    proto[0] = VARINT_TAG(TENSOR_DTYPE);
    proto[1] = (char)type;
    return (struct sample){{proto, 2}, true};
}

struct sample sample_for(const struct step *step, struct reader *reader, struct arena *arena)
{
    struct span op = step_op(step);
    if (span_among(op, WORDS("DecodeImage", "DecodeJpeg", "DecodePng")))
        return (struct sample){{png, sizeof png - 1}, true};
    if (span_is(op, "DecodeWav"))
        return (struct sample){{wav, sizeof wav - 1}, true};
    if (span_is(op, "StringToNumber"))
        return (struct sample){SPAN("0")};
    if (span_is(op, "ParseTensor"))
        return zero_tensor(step, reader, arena);
    return span_is(op, "DecodeCSV") ? csv_line(step, reader, arena) : (struct sample){0};
}

struct sample sample_in_base64(struct sample sample, struct reader *reader, struct arena *arena)
{
    size_t size = 4 * divide_up(sample.bytes.size, 3);
    char *text = reader_allocate(reader, arena, size + 1, 1);
    if (!text ||
        b64_ntop((const unsigned char *)sample.bytes.data, sample.bytes.size, text, size + 1) < 0)
        return (struct sample){0};
    for (char *mark = text; (mark = strpbrk(mark, "+/")); mark++)
        *mark = *mark == '+' ? '-' : '_';
    return (struct sample){{text, size}};
}
