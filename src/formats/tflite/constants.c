/* The tensors that have data, and where that lies. */
#include "base/escape.h"
#include "base/limits.h"
#include "formats/tflite/parser.h"
#include "tensor/inner.h"
#include "tensor/packed.h"
#include "tensor/plain.h"
#include "tensor/string_chain.h"

#include <inttypes.h>

#define STRING_OFFSET_SIZE sizeof(uint32_t)

static bool reject(struct tflite_parser *parser, struct tensor *tensor, const char *what)
{
    return tensor_list_reject(&parser->list, tensor, ERROR_DAMAGED, what, parser->error);
}

/* A count, the offset of each string and of the end, and then the strings. */
static bool step_to_string(struct reader *reader, struct region region, uint64_t *at,
                           struct region *string)
{
    uint32_t bounds[2];
    *at += STRING_OFFSET_SIZE;
    if (!reader_copy(reader, *at, bounds, sizeof bounds))
        return false;
    if (bounds[0] > bounds[1] || bounds[1] > region.size)
        return reader_damaged(reader, *at, "a string lies outside its buffer");
    *string = (struct region){region.source, region.offset + bounds[0], bounds[1] - bounds[0]};
    return true;
}

static bool store_strings(struct tflite_parser *parser, struct tensor *tensor, struct region data)
{
    uint32_t count = 0;
    if (data.size >= sizeof count &&
        !source_read_step(data.source, data.offset, &count, sizeof count, parser->error))
        return false;
    if (count != tensor->elements || (tensor->elements + 2) * STRING_OFFSET_SIZE > data.size)
        return reject(parser, tensor, "has not as many strings as its shape needs; " COPY_AGAIN);
    return store_as_chain(&parser->list, tensor, data, step_to_string, parser->error);
}

/* The interpreter too reads the start of a buffer that is too long. */
static bool store_numbers(struct tflite_parser *parser, struct tensor *tensor, struct region data)
{
    const char *path = parser->list.set->path;
    uint64_t needed = packed_size(tensor);
    if (data.size > needed)
        problems_report(&parser->model->problems, SEVERITY_WARNING, PROBLEM_SURPLUS_BYTES, path,
                        "%s: tensor %s has %" PRIu64 " bytes, but its shape needs only %" PRIu64
                        "; unless they are padding its shape or type is wrong, so " COPY_AGAIN,
                        path, show(tensor->key).text, data.size, needed);
    data.size = MIN(data.size, needed);
    return store_raw(&parser->list, tensor, data, parser->error);
}

static int external_order(const void *a, const void *b)
{
    return ORDER(((const struct external *)a)->id, ((const struct external *)b)->id);
}

static bool list_externals(struct tflite_parser *parser)
{
    struct flat_vector entries = flat_tables(parser->root, MODEL_EXTERNAL_BUFFERS);
    size_t count = MIN(entries.count, LIMIT_ENTRIES);
    parser->externals = parser_array(parser, &parser->scratch, count, sizeof *parser->externals);
    for (size_t i = 0; i < count && !parser->buffer->failed; i++) {
        struct flat_table table = flat_table_at(entries, i);
        parser->externals[parser->external_count++] =
            (struct external){flat_int(table, EXTERNAL_ID), table};
    }
    sort_items(parser->externals, parser->external_count, sizeof *parser->externals,
               external_order);
    return !parser->buffer->failed;
}

/* LiteRT finds such a file by the name of the buffer's group. */
static bool find_external(struct tflite_parser *parser, struct tensor *tensor, int32_t id,
                          struct region *data)
{
    struct external key = {.id = id};
    const struct external *found =
        bsearch(&key, parser->externals, parser->external_count, sizeof key, external_order);
    if (!found)
        return reject(parser, tensor, "names an external buffer that is not listed; " COPY_AGAIN);
    struct flat_table entry = found->table;
    struct span packing = flat_string(entry, EXTERNAL_PACKING, LIMIT_NAME_BYTES, &parser->scratch);
    if (packing.size && !span_is(packing, "unpacked"))
        return tensor_list_reject(&parser->list, tensor, ERROR_UNSUPPORTED,
                                  "is packed for one accelerator; use the model that it came from",
                                  parser->error);
    struct flat_table group = flat_table_at(flat_tables(parser->root, MODEL_EXTERNAL_GROUPS),
                                            (uint32_t)flat_int(entry, EXTERNAL_GROUP));
    struct span name = flat_string(group, GROUP_NAME, LIMIT_NAME_BYTES, &parser->scratch);
    *data = (struct region){NULL, flat_number(entry, EXTERNAL_OFFSET, sizeof data->offset),
                            flat_number(entry, EXTERNAL_LENGTH, sizeof data->size)};
    const struct fault *fault;
    return !parser->buffer->failed &&
           part_cache_open(&parser->parts, name, &data->source, &fault, parser->error) &&
           (!fault || reject_for_part(&parser->list, tensor, fault, parser->error));
}

static bool store_data(struct tflite_parser *parser, struct tensor *tensor,
                       const struct tflite_tensor *entry)
{
    struct flat_table table = entry->table;
    struct flat_table sparsity = flat_child(table, TENSOR_SPARSITY);
    int32_t external = flat_int(table, TENSOR_EXTERNAL_BUFFER);
    struct region data = entry->data;
    if (external && !find_external(parser, tensor, external, &data))
        return false;
    if (tensor->fault || !data.source)
        return true;
    if (!range_fits(data.offset, data.size, data.source->size))
        return reject_as_cut(&parser->list, tensor, data, parser->error);
    if (tensor->dtype == DTYPE_STRING && !sparsity.at)
        return store_strings(parser, tensor, data);
    if (!tensor->element_size)
        return tensor_list_reject(&parser->list, tensor, ERROR_UNSUPPORTED,
                                  "has a type whose data smfs cannot read; update smfs",
                                  parser->error);
    if (!sparsity.at || !tensor->elements)
        return store_numbers(parser, tensor, data);
    struct tensor *values =
        inner_new(&parser->list, tensor, tensor->dtype,
                  data.size * 8 / dtype_bits(tensor_dtype(tensor)), parser->error);
    return values && store_numbers(parser, values, data) &&
           tflite_store_sparsely(parser, tensor, sparsity, values);
}

static bool add_constant(struct tflite_parser *parser, const struct tflite_subgraph *subgraph,
                         const struct tflite_tensor *entry)
{
    struct flatbuffer *buffer = parser->buffer;
    uint64_t damage = buffer->damage;
    struct shape shape = tflite_shape(parser, flat_vector(entry->table, TENSOR_SHAPE, 4));
    if (buffer->failed)
        return false;
    struct tensor *tensor =
        tensor_list_add(&parser->list, entry->key, entry->dtype,
                        buffer->damage == damage ? shape : SHAPE_UNKNOWN, parser->error);
    if (!tensor || (!tensor->fault && !store_data(parser, tensor, entry)))
        return false;
    tensor->quantization = tflite_quantization(parser, subgraph, entry, shape);
    if (buffer->failed)
        return false;
    if (entry->is_damaged || buffer->damage != damage)
        return reject(parser, tensor, "is described in a part that is cut or damaged; " COPY_AGAIN);
    if (entry->is_quantized && !tensor->quantization && !tensor->fault)
        tflite_leave_undecoded(parser, tensor);
    return true;
}

bool tflite_list_constants(struct tflite_parser *parser)
{
    if (!list_externals(parser))
        return false;
    for (size_t i = 0; i < parser->subgraph_count; i++) {
        const struct tflite_subgraph *subgraph = &parser->subgraphs[i];
        for (size_t j = 0; j < subgraph->tensor_count; j++)
            if (subgraph->tensors[j].key.size &&
                !add_constant(parser, subgraph, &subgraph->tensors[j]))
                return false;
    }
    struct tensor *tensors = tensor_list_finish(&parser->list, parser->error);
    for (size_t i = 0; tensors && i < parser->list.set->count; i++)
        tflite_link_blocks(parser, &tensors[i]);
    return tensors;
}
