/* The weights of ONNX Runtime's MatMulNBits. Each output has a row of bytes, in which its numbers
 * lie from the lowest bits up, and a scale and a zero point for each block of that row. */
#include "formats/onnx/parser.h"
#include "tensor/quantization.h"

#define BYTES_PER_READ 4096
#define USUAL_BITS 4

/* A tensor that shows the first numbers of each row of another, one to an element. */
struct unpacked {
    struct tensor tensor;
    const struct tensor *packed;
    unsigned bits;
    int offset; /* that is added to each */
    int64_t dims[2];
};

static bool read_unpacked(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                          enum verification verification, struct error *error)
{
    const struct unpacked *own = tensor->stored;
    uint64_t width = (uint64_t)own->dims[1];
    uint64_t row_bytes = own->packed->elements / (uint64_t)own->dims[0];
    unsigned per_byte = 8 / own->bits;
    uint8_t bytes[BYTES_PER_READ + 1];
    for (size_t done = 0, some; done < count; done += some) {
        uint64_t column = (first + done) % width;
        uint64_t start = (first + done) / width * row_bytes + column / per_byte;
        size_t skipped = column % per_byte;
        some = MIN(MIN(count - done, width - column), BYTES_PER_READ);
        if (!tensor_read_elements(own->packed, start, divide_up(skipped + some, per_byte), bytes,
                                  verification, error))
            return false;
        for (size_t i = skipped; i < skipped + some; i++) {
            int number = bytes[i / per_byte] >> (i % per_byte * own->bits) & ((1 << own->bits) - 1);
            ((uint8_t *)out)[done + i - skipped] = (uint8_t)(number + own->offset);
        }
    }
    return true;
}

/* NULL if it has too few bytes, or memory has run out. */
static struct tensor *unpack(struct onnx_parser *parser, struct unpacked wanted)
{
    static const struct storage storage = {.read = read_unpacked};
    const struct tensor *packed = wanted.packed;
    uint64_t rows = (uint64_t)wanted.dims[0];
    uint64_t width = (uint64_t)wanted.dims[1];
    if (packed->fault || packed->dtype != DTYPE_UINT8 || packed->elements % rows ||
        packed->elements / rows < divide_up(width, 8 / wanted.bits))
        return NULL;
    struct unpacked *own = reader_allocate(&parser->reader, &parser->model->arena, 1, sizeof *own);
    if (!own)
        return NULL;
    *own = wanted;
    own->tensor = (struct tensor){.key = packed->key,
                                  .shape = {.dims = own->dims, .rank = 2},
                                  .elements = rows * width,
                                  .set = packed->set,
                                  .storage = &storage,
                                  .stored = own,
                                  .dtype = wanted.offset ? DTYPE_INT8 : DTYPE_UINT8,
                                  .element_size = 1};
    return &own->tensor;
}

void onnx_unpack(struct onnx_parser *parser, const struct listed_node *node,
                 const struct tensor *packed, struct quantization found)
{
    struct wire message = onnx_node_message(node->own, &parser->reader);
    int64_t bits = onnx_integer_named(message, "bits");
    int64_t block = onnx_integer_named(message, "block_size");
    struct unpacked wanted = {
        .packed = packed,
        .bits = bits ? (unsigned)bits : USUAL_BITS,
        .dims = {onnx_integer_named(message, "N"), onnx_integer_named(message, "K")}};
    bool has_own_order = names_at(node->inputs, 4).size;
    if (has_own_order || (bits && bits != 2 && bits != 4 && bits != 8) || block <= 0 ||
        wanted.dims[0] <= 0 || wanted.dims[1] <= 0)
        return;
    const struct tensor *zero_points = found.zero_point_tensor;
    if (zero_points && zero_points->dtype == DTYPE_UINT8) {
        struct unpacked points = wanted;
        points.packed = zero_points;
        points.dims[1] = (int64_t)divide_up((uint64_t)wanted.dims[1], (uint64_t)block);
        found.zero_point_tensor = unpack(parser, points);
        if (!found.zero_point_tensor)
            return;
    }
    wanted.offset = zero_points ? 0 : -(1 << (wanted.bits - 1));
    found.axis = 1;
    found.block = (uint64_t)block;
    struct tensor *matrix = unpack(parser, wanted);
    struct quantization *kept =
        reader_allocate(&parser->reader, &parser->model->arena, 1, sizeof *kept);
    if (!matrix || !kept || !quantization_fits(&found, matrix->shape))
        return;
    *kept = found;
    matrix->quantization = kept;
    struct onnx_matrix entry = {.packed = packed, .unpacked = matrix};
    BUFFER_PUSH(&parser->own->matrices, entry);
}

static int packed_order(const void *a, const void *b)
{
    return ORDER((uintptr_t)((const struct onnx_matrix *)a)->packed,
                 (uintptr_t)((const struct onnx_matrix *)b)->packed);
}

bool onnx_finish_unpacking(struct onnx_parser *parser)
{
    struct buffer *matrices = &parser->own->matrices;
    sort_items(matrices->data, BUFFER_COUNT(matrices, struct onnx_matrix),
               sizeof(struct onnx_matrix), packed_order);
    return buffer_ok(matrices, parser->reader.error);
}

const struct tensor *onnx_unpacked(const struct model *model, const struct tensor *tensor)
{
    const struct buffer *matrices = &((const struct onnx_model *)model->own)->matrices;
    struct onnx_matrix key = {.packed = tensor};
    const struct onnx_matrix *found =
        matrices->size ? bsearch(&key, matrices->data, BUFFER_COUNT(matrices, struct onnx_matrix),
                                 sizeof key, packed_order)
                       : NULL;
    return found ? found->unpacked : NULL;
}
