/* The inputs and outputs of the main graph, which make up its one signature. */
#include "base/limits.h"
#include "formats/onnx/parser.h"

static int64_t read_dim(struct wire dim)
{
    int64_t extent = -1;
    for (struct field field; wire_next(&dim, &field);)
        if (field.tag == VARINT_TAG(DIM_VALUE))
            extent = MAX((int64_t)field.value, -1);
    return extent;
}

static struct shape read_shape(struct onnx_parser *parser, struct wire tensor_type)
{
    struct reader *reader = &parser->reader;
    struct shape shape = SHAPE_UNKNOWN;
    int64_t dims[LIMIT_RANK + 1];
    size_t rank = 0;
    struct wire message;
    if (!wire_next_body(&tensor_type, TYPE_SHAPE, &message))
        return shape;
    for (struct wire dim; rank < COUNT_OF(dims) && wire_next_body(&message, SHAPE_DIM, &dim);)
        dims[rank++] = read_dim(dim);
    if (!reader->failed)
        reader_require(reader, shape_keep(&shape, dims, rank, reader->source->path,
                                          &parser->model->arena, reader->error));
    return shape;
}

void onnx_add_port(struct onnx_parser *parser, enum side side, struct wire value)
{
    struct wire type = wire_find(value, VALUE_TYPE);
    struct wire optional = wire_find(type, TYPE_OPTIONAL);
    /* Sequences and maps have no counterpart. */
    struct signature_tensor port = {.dtype = wire_size(type) ? DTYPE_OBJECT : DTYPE_INVALID,
                                    .shape = SHAPE_UNKNOWN};
    port.key = port.name = wire_keep_name(wire_find(value, VALUE_NAME), &parser->model->arena);
    type = wire_size(optional) ? wire_find(optional, TYPE_ELEMENT) : type;
    for (struct field field; wire_next(&type, &field);) {
        if (field.tag == BYTES_TAG(TYPE_TENSOR) || field.tag == BYTES_TAG(TYPE_SPARSE_TENSOR)) {
            port.dtype = onnx_dtype(wire_find_varint(field.body, TYPE_ELEMENT));
            port.shape = read_shape(parser, field.body);
        }
    }
    port.number = (uint32_t)BUFFER_COUNT(&parser->ports[side], struct signature_tensor);
    if (!parser->reader.failed)
        BUFFER_PUSH(&parser->ports[side], port);
}

bool onnx_add_signature(struct onnx_parser *parser)
{
    struct signature signature = {.key = SPAN("main")};
    for (enum side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++) {
        size_t listed = BUFFER_COUNT(&parser->ports[side], struct signature_tensor);
        size_t count = 0;
        struct signature_tensor *ports =
            arena_adopt(&parser->model->arena, &parser->ports[side], parser->reader.error);
        if (!ports)
            return false;
        /* Old models had to list every initializer as an input. */
        for (size_t i = 0; i < listed; i++) {
            ports[i].position = (uint32_t)count + 1;
            if (side == SIDE_OUTPUTS || !tensor_find(parser->main.set, ports[i].name))
                ports[count++] = ports[i];
        }
        listed_graph_add_endpoints(parser->own->graph, side, ports, count);
        signature.sides[side].tensors = ports;
        signature.sides[side].count = count;
    }
    /* What is left of a cut graph has none. */
    if (!parser->damage || signature.sides[SIDE_OUTPUTS].count)
        listed_graph_add_signature(parser->own->graph, signature);
    return true;
}
