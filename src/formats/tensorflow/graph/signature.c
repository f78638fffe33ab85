#include "formats/tensorflow/graph/signature.h"

#include "base/limits.h"
#include "formats/protobuf/message.h"
#include "formats/tensorflow/types.h"
#include "saved_model.pb-c.h"
#include "serving/methods.h"
#include "session_bundle.pb-c.h"

#define DEFAULT_KEY "serving_default"

bool outline_spend(size_t *spent, size_t entries, struct reader *reader)
{
    return (*spent += entries) <= LIMIT_OUTLINE_ENTRIES ||
           reader_over_limit(reader, LIMIT_OUTLINE_ENTRIES,
                             "tags, collections, signatures and their tensors");
}

void *map_settle(struct buffer *entries, size_t entry_size, size_t *count, struct arena *arena,
                 struct error *error)
{
    size_t listed = entries->size / entry_size;
    char *settled = arena_array(arena, listed, entry_size, error);
    if (!settled || !(sort_stably(entries, entry_size, span_order) || fail_memory(error)))
        return NULL;
    *count = 0;
    for (size_t i = 0; i < listed; i++) {
        const char *entry = entries->data + i * entry_size;
        if (i + 1 == listed || span_order(entry, entry + entry_size) != 0)
            memcpy(settled + (*count)++ * entry_size, entry, entry_size);
    }
    entries->size = 0;
    return settled;
}

/* Gathers one signature after another. A failure is left in the reader. */
struct maker {
    struct reader *reader;
    struct arena *arena;
    size_t *spent;
    struct buffer *signatures;
    struct buffer sides[2];
    struct buffer components;
    struct buffer component_types;
    struct arena scratch;
};

static void maker_free(struct maker *maker)
{
    buffer_free(&maker->sides[SIDE_INPUTS]);
    buffer_free(&maker->sides[SIDE_OUTPUTS]);
    buffer_free(&maker->components);
    buffer_free(&maker->component_types);
    arena_free(&maker->scratch);
}

static struct span keep(struct maker *maker, struct span name)
{
    struct reader *reader = maker->reader;
    if (name.size > LIMIT_NAME_BYTES)
        reader_over_limit(reader, LIMIT_NAME_BYTES, "bytes in a name");
    bool kept =
        !reader->failed && reader_require(reader, arena_keep(maker->arena, &name, reader->error));
    return kept ? name : SPAN("");
}

static void add_component(struct maker *maker, ProtobufCBinaryData name, uint32_t dtype,
                          const Tf__Shape *shape)
{
    struct reader *reader = maker->reader;
    struct span kept = keep(maker, span_of_bytes(name));
    struct component_type type = {dtype_from_tf(dtype)};
    if (!outline_spend(maker->spent, 1, reader) || reader->failed ||
        !reader_require(reader, shape_from_message(&type.shape, shape, reader->source->path,
                                                   maker->arena, reader->error)))
        return;
    BUFFER_PUSH(&maker->components, kept);
    BUFFER_PUSH(&maker->component_types, type);
}

static void add_components(struct maker *maker, const Tf__TensorInfo *info)
{
    if (info->coo_sparse) {
        add_component(maker, info->coo_sparse->values_tensor_name, 0, NULL);
        add_component(maker, info->coo_sparse->indices_tensor_name, 0, NULL);
        add_component(maker, info->coo_sparse->dense_shape_tensor_name, 0, NULL);
    } else if (info->composite_tensor) {
        for (size_t i = 0; i < info->composite_tensor->n_components; i++)
            add_components(maker, info->composite_tensor->components[i]);
    } else {
        add_component(maker, info->name, (uint32_t)info->dtype, info->tensor_shape);
    }
}

static void add_tensor(struct maker *maker, enum side side, struct span key,
                       const Tf__TensorInfo *info)
{
    struct reader *reader = maker->reader;
    struct signature_tensor tensor = {
        .key = keep(maker, key),
        .name = keep(maker, span_of_bytes(info->name)),
        .dtype = dtype_from_tf((uint32_t)info->dtype),
        .has_components = info->coo_sparse || info->composite_tensor,
    };
    if (!outline_spend(maker->spent, 1, reader) || reader->failed ||
        !reader_require(reader,
                        shape_from_message(&tensor.shape, info->tensor_shape, reader->source->path,
                                           maker->arena, reader->error)))
        return;
    if (tensor.has_components) {
        add_components(maker, info);
        tensor.component_count = BUFFER_COUNT(&maker->components, struct span);
        if (!reader->failed)
            tensor.components = arena_adopt(maker->arena, &maker->components, reader->error);
        if (tensor.components)
            tensor.component_types =
                arena_adopt(maker->arena, &maker->component_types, reader->error);
        reader_require(reader, tensor.component_types);
    }
    BUFFER_PUSH(&maker->sides[side], tensor);
}

static bool finish_signature(struct maker *maker, struct span key, struct span method_name)
{
    struct reader *reader = maker->reader;
    struct signature signature = {keep(maker, key), keep(maker, method_name),
                                  .is_internal = span_starts_with(key, "__saved_model_")};
    for (size_t side = 0; side < 2 && !reader->failed; side++) {
        signature.sides[side].tensors =
            map_settle(&maker->sides[side], sizeof(struct signature_tensor),
                       &signature.sides[side].count, maker->arena, reader->error);
        reader_require(reader, signature.sides[side].tensors);
    }
    if (outline_spend(maker->spent, 1, reader) && !reader->failed)
        BUFFER_PUSH(maker->signatures, signature);
    return !reader->failed;
}

static void add_tensors(struct maker *maker, enum side side, Tf__TensorInfoEntry **entries,
                        size_t count)
{
    static const Tf__TensorInfo unset = TF__TENSOR_INFO__INIT;
    for (size_t i = 0; i < count; i++)
        add_tensor(maker, side, span_of_bytes(entries[i]->key),
                   entries[i]->value ? entries[i]->value : &unset);
}

static void mark_defaults(struct signature *signature, const Tf__Signature *message)
{
    for (size_t i = 0; i < message->n_defaults; i++) {
        struct signature_tensor *input = span_search(
            span_of_bytes(message->defaults[i]->key), signature->sides[SIDE_INPUTS].tensors,
            signature->sides[SIDE_INPUTS].count, sizeof *input);
        if (input)
            input->has_default = true;
    }
}

bool signature_read(struct wire entry, struct buffer *signatures, size_t *spent,
                    struct arena *arena)
{
    static const Tf__Signature unset = TF__SIGNATURE__INIT;
    AUTO(maker_free) struct maker maker = {entry.reader, arena, spent, signatures};
    const Tf__SignatureEntry *message =
        message_unpack(entry, &tf__signature_entry__descriptor, &maker.scratch);
    if (!message)
        return false;
    const Tf__Signature *signature = message->value ? message->value : &unset;
    add_tensors(&maker, SIDE_INPUTS, signature->inputs, signature->n_inputs);
    add_tensors(&maker, SIDE_OUTPUTS, signature->outputs, signature->n_outputs);
    if (!finish_signature(&maker, span_of_bytes(message->key),
                          span_of_bytes(signature->method_name)))
        return false;
    if (!signatures->failed)
        mark_defaults((struct signature *)(void *)(signatures->data + signatures->size) - 1,
                      signature);
    return true;
}

static void add_binding(struct maker *maker, enum side side, struct span key,
                        const Tf__Binding *binding)
{
    Tf__TensorInfo info = TF__TENSOR_INFO__INIT;
    if (binding) {
        info.name = binding->tensor_name;
        add_tensor(maker, side, key, &info);
    }
}

static void add_bindings(struct maker *maker, enum side side, const Tf__Generic *generic)
{
    for (size_t i = 0; i < generic->n_map; i++)
        add_binding(maker, side, span_of_bytes(generic->map[i]->key), generic->map[i]->value);
}

static void convert(struct maker *maker, struct span key, const Tf__BundleSignature *old)
{
    if (old->regression_signature) {
        add_binding(maker, SIDE_INPUTS, SPAN("inputs"), old->regression_signature->input);
        add_binding(maker, SIDE_OUTPUTS, SPAN("outputs"), old->regression_signature->output);
        finish_signature(maker, key, SPAN(REGRESS_METHOD));
    } else if (old->classification_signature) {
        add_binding(maker, SIDE_INPUTS, SPAN("inputs"), old->classification_signature->input);
        add_binding(maker, SIDE_OUTPUTS, SPAN("classes"), old->classification_signature->classes);
        add_binding(maker, SIDE_OUTPUTS, SPAN("scores"), old->classification_signature->scores);
        finish_signature(maker, key, SPAN(CLASSIFY_METHOD));
    } else if (old->generic_signature) {
        add_bindings(maker, span_is(key, "outputs") ? SIDE_OUTPUTS : SIDE_INPUTS,
                     old->generic_signature);
        finish_signature(maker, key, SPAN(""));
    }
}

static const Tf__Generic *generic_named(const Tf__BundleSignatures *all, const char *key)
{
    for (size_t i = 0; i < all->n_named_signatures; i++)
        if (span_is(span_of_bytes(all->named_signatures[i]->key), key) &&
            all->named_signatures[i]->value)
            return all->named_signatures[i]->value->generic_signature;
    return NULL;
}

bool session_bundle_signatures_read(struct wire message, struct buffer *signatures, size_t *spent,
                                    struct arena *arena)
{
    AUTO(maker_free) struct maker maker = {message.reader, arena, spent, signatures};
    const Tf__BundleSignatures *all =
        message_unpack_flat(message, &tf__bundle_signatures__descriptor, &maker.scratch);
    if (!all)
        return false;
    size_t before = signatures->size;
    if (all->default_signature)
        convert(&maker, SPAN(DEFAULT_KEY), all->default_signature);

    /* A prediction was written as two signatures under these names. */
    const Tf__Generic *inputs = generic_named(all, "inputs");
    const Tf__Generic *outputs = generic_named(all, "outputs");
    if (inputs && outputs) {
        add_bindings(&maker, SIDE_INPUTS, inputs);
        add_bindings(&maker, SIDE_OUTPUTS, outputs);
        finish_signature(&maker,
                         signatures->size == before ? SPAN(DEFAULT_KEY)
                                                    : SPAN(DEFAULT_KEY "_from_named"),
                         SPAN(PREDICT_METHOD));
    }
    for (size_t i = 0; i < all->n_named_signatures; i++) {
        const Tf__BundleSignatureEntry *entry = all->named_signatures[i];
        struct span key = span_of_bytes(entry->key);
        bool joined = inputs && outputs && (span_is(key, "inputs") || span_is(key, "outputs"));
        if (entry->value && !joined)
            convert(&maker, key, entry->value);
    }
    return !message.reader->failed;
}
