#include "formats/onnx/parser.h"

bool onnx_next(struct wire *message, struct field *field)
{
    struct wire rest = *message;
    uint64_t tag;
    uint64_t size;
    if (rest.end != rest.reader->source->size || !wire_size(rest) || !wire_varint(&rest, &tag) ||
        tag != BYTES_TAG(tag >> 3) || !wire_varint(&rest, &size) || size <= wire_size(rest))
        return wire_next(message, field);
    *field = (struct field){(uint32_t)tag, size, rest};
    message->at = message->end;
    return true;
}

bool onnx_recover(struct onnx_parser *parser)
{
    struct reader *reader = &parser->reader;
    if (!reader->failed || reader->error->code != ERROR_DAMAGED)
        return !reader->failed;
    if (!parser->damage)
        parser->damage = arena_fault(&parser->model->arena, reader->error);
    reader->failed = !parser->damage;
    return !reader->failed;
}
