/* The uses that whole words tell, together with the shapes of the weights that share a scope. */
#include "model/uses/evidence.h"
#include "model/words.h"

struct member {
    struct span scope;
    struct span part;
    const struct tensor *tensor;
    enum use_kind kind;
    enum framework framework; /* whose word its last part is */
};

/* The weights that share a scope. */
struct module {
    const struct member *members;
    size_t count;
    const struct member *of_kind[USE_OPERAND]; /* the first of each */
    const struct member *weight;               /* PyTorch's */
    struct span word;                          /* the part of its name that may say what it is */
};

/* PyTorch's recurrent and attention modules add to these: "weight_ih_l0_reverse". */
static const struct {
    const char *start;
    enum use_kind kind;
} pytorch_parts[] = {
    {"weight_ih", USE_KERNEL},      {"weight_hh", USE_RECURRENT_KERNEL},
    {"bias_ih", USE_BIAS},          {"bias_hh", USE_RECURRENT_BIAS},
    {"in_proj_weight", USE_KERNEL}, {"in_proj_bias", USE_BIAS},
};

static struct member member_of(const struct tensor *tensor, struct span name)
{
    /* Flax's NNX keeps each weight as the value of a variable. */
    if (span_ends_with(name, "/value") && kind_of_word(last_part(scope_of(name))))
        name = scope_of(name);
    struct member member = {.scope = scope_of(name), .part = last_part(name), .tensor = tensor};
    member.kind = kind_of_word(member.part);
    if (kind_is_matrix(member.kind))
        member.framework = FRAMEWORK_KERAS;
    for (size_t i = 0; i < COUNT_OF(pytorch_parts); i++) {
        struct span rest = span_from(member.part, strlen(pytorch_parts[i].start));
        if (span_starts_with(member.part, pytorch_parts[i].start) &&
            (!rest.size || span_starts_with(rest, "_l"))) {
            member.kind = pytorch_parts[i].kind;
            member.framework = FRAMEWORK_PYTORCH;
        }
    }
    if (word_is(member.part, WORD_WEIGHT))
        member.framework = FRAMEWORK_PYTORCH;
    return member;
}

/* The last part that is no mere number, nor the group in which Keras 3 keeps a layer's weights. */
static struct span telling_part(struct span scope)
{
    uint64_t number;
    while (span_to_decimal(last_part(scope), &number) || span_is(last_part(scope), "vars"))
        scope = scope_of(scope);
    return last_part(scope);
}

static struct module module_of(const struct member *members, size_t count)
{
    struct module module = {.members = members, .word = telling_part(members->scope)};
    for (; module.count < count && span_equal(members[module.count].scope, members->scope);
         module.count++) {
        const struct member *member = &members[module.count];
        if (member->kind && !module.of_kind[member->kind])
            module.of_kind[member->kind] = member;
        if (word_is(member->part, WORD_WEIGHT))
            module.weight = member;
    }
    /* A file of Keras 3 weights has each layer's class in its keys. */
    if (span_is(last_part(scope_of(members->tensor->key)), "vars"))
        module.word = telling_part(members->tensor->key);
    return module;
}

static bool says(const struct module *module, enum meaning meaning)
{
    return part_has_word(module->word, meaning);
}

static int rank_of(const struct member *member)
{
    return member ? member->tensor->shape.rank : RANK_UNKNOWN;
}

/* Axes below 0 count from the end. */
static int64_t size_of(const struct member *member, int axis)
{
    return member->tensor->shape.dims[axis < 0 ? rank_of(member) + axis : axis];
}

/* Whether the module's bias fits one axis of a kernel, and not the other. */
static bool bias_tells(const struct module *module, const struct member *kernel, int axis,
                       int other)
{
    const struct member *bias = module->of_kind[USE_BIAS];
    return rank_of(bias) == 1 && size_of(bias, 0) == size_of(kernel, axis) &&
           size_of(bias, 0) != size_of(kernel, other);
}

/* What a module is, and by whose convention its kernel is laid out if that can be told. */
struct reading {
    enum layer_op op;
    const struct convention *convention;
};

static struct reading read_as(enum layer_op op, enum framework framework)
{
    return (struct reading){.op = op, .convention = convention_of(framework, op)};
}

static struct reading read_recurrent(const struct module *module)
{
    const struct member *kernel = module->of_kind[USE_RECURRENT_KERNEL];
    if (rank_of(kernel) != 2)
        return read_as(LAYER_UNKNOWN, FRAMEWORK_UNKNOWN);
    /* An LSTM that projects its state has a narrower one than its gates. */
    for (size_t i = 0; i < module->count; i++)
        if (span_starts_with(module->members[i].part, "weight_hr"))
            return read_as(LAYER_LSTM, FRAMEWORK_PYTORCH);
    bool is_pytorch = kernel->framework == FRAMEWORK_PYTORCH;
    int64_t inputs = size_of(kernel, is_pytorch ? 1 : 0);
    int64_t outputs = size_of(kernel, is_pytorch ? 0 : 1);
    return read_as(recurrent_op_of(inputs, outputs), kernel->framework);
}

/* Flax also says "kernel", but lays out transposed and depthwise ones as it does any other. */
static bool may_be_flax(const struct module *module, const struct member *kernel, enum layer_op op)
{
    if (op == LAYER_DEPTHWISE_CONV)
        return size_of(kernel, -2) == 1;
    return op == LAYER_CONV_TRANSPOSE && !bias_tells(module, kernel, -2, -1) &&
           (bias_tells(module, kernel, -1, -2) || span_starts_with(module->word, "ConvTranspose") ||
            span_starts_with(kernel->scope, "params"));
}

static struct reading read_convolution(const struct module *module, const struct member *kernel)
{
    bool is_pytorch = kernel->framework == FRAMEWORK_PYTORCH;
    int out = is_pytorch ? 0 : -1;
    int in = is_pytorch ? 1 : -2;
    /* Depthwise kernels have one input in PyTorch, and mostly one output in Keras. */
    bool may_be_depthwise = size_of(kernel, is_pytorch ? in : out) == 1;
    bool is_transposed = says(module, WORD_TRANSPOSED) || bias_tells(module, kernel, in, out);
    enum layer_op op = LAYER_UNKNOWN;
    if (says(module, WORD_DEPTHWISE) && (may_be_depthwise || !is_pytorch))
        op = LAYER_DEPTHWISE_CONV;
    else if (says(module, WORD_TRANSPOSED) || (is_transposed && !may_be_depthwise))
        op = LAYER_CONV_TRANSPOSE;
    else if (!may_be_depthwise && (says(module, WORD_CONV) || bias_tells(module, kernel, out, in)))
        op = LAYER_CONV;
    /* Where a model upsamples, a square "conv" may well be transposed. */
    if (op == LAYER_CONV && size_of(kernel, in) == size_of(kernel, out) &&
        part_has_word(kernel->scope, WORD_UPSAMPLING))
        op = LAYER_UNKNOWN;
    /* Three axes may as well be the heads of an attention, or a stack of experts. */
    if (rank_of(kernel) == 3 && !says(module, WORD_CONV) && !says(module, WORD_TRANSPOSED) &&
        !says(module, WORD_DEPTHWISE))
        op = LAYER_UNKNOWN;
    bool is_open = !is_pytorch && may_be_flax(module, kernel, op);
    return read_as(op, is_open ? FRAMEWORK_UNKNOWN : kernel->framework);
}

/* GPT-2 has "weight" the other way round, which only those of its layers show that are not square.
 * Its words for them start with "c_".
 */
static struct reading read_pytorch_matrix(const struct module *module, bool has_transposed_layers)
{
    const struct member *weight = module->weight;
    if (bias_tells(module, weight, 1, 0))
        return read_as(LAYER_DENSE, FRAMEWORK_KERAS);
    if (bias_tells(module, weight, 0, 1))
        return read_as(LAYER_DENSE, FRAMEWORK_PYTORCH);
    bool has_bias = rank_of(module->of_kind[USE_BIAS]) == 1;
    if (has_bias && has_transposed_layers && span_starts_with(module->word, "c_"))
        return read_as(LAYER_DENSE, FRAMEWORK_KERAS);
    if (!has_bias && says(module, WORD_DENSE) && says(module, WORD_EMBEDDING))
        return read_as(LAYER_UNKNOWN, FRAMEWORK_UNKNOWN);
    if (has_bias || says(module, WORD_DENSE) || word_is(module->word, WORD_DENSE_MODULE))
        return read_as(LAYER_DENSE, has_transposed_layers ? FRAMEWORK_UNKNOWN : FRAMEWORK_PYTORCH);
    return read_as(says(module, WORD_EMBEDDING) ? LAYER_EMBEDDING : LAYER_UNKNOWN,
                   FRAMEWORK_PYTORCH);
}

static struct reading read_keras_matrix(const struct module *module)
{
    const struct member *kernel = module->of_kind[USE_KERNEL];
    if (says(module, WORD_LSTM))
        return read_as(LAYER_LSTM, FRAMEWORK_KERAS);
    if (says(module, WORD_GRU) || says(module, WORD_RNN))
        return read_as(LAYER_UNKNOWN, FRAMEWORK_UNKNOWN);
    if (span_is(kernel->part, "weights") && !module->of_kind[USE_BIAS] && !says(module, WORD_DENSE))
        return read_as(LAYER_UNKNOWN, FRAMEWORK_UNKNOWN);
    return read_as(LAYER_DENSE,
                   bias_tells(module, kernel, 0, 1) ? FRAMEWORK_UNKNOWN : FRAMEWORK_KERAS);
}

static struct reading read_module(const struct module *module, bool has_transposed_layers)
{
    const struct member *kernel =
        module->of_kind[USE_KERNEL] ? module->of_kind[USE_KERNEL] : module->weight;
    if (module->of_kind[USE_RECURRENT_KERNEL])
        return read_recurrent(module);
    if (kernel && span_starts_with(kernel->part, "in_proj"))
        return read_as(LAYER_ATTENTION, FRAMEWORK_PYTORCH);
    if (rank_of(kernel) >= 3 && rank_of(kernel) <= 5)
        return read_convolution(module, kernel);
    if (rank_of(kernel) == 2)
        return kernel == module->weight ? read_pytorch_matrix(module, has_transposed_layers)
                                        : read_keras_matrix(module);
    bool has_scale = module->of_kind[USE_SCALE] || module->of_kind[USE_SHIFT] || module->weight;
    bool has_statistics = module->of_kind[USE_MEAN] && module->of_kind[USE_VARIANCE];
    if (says(module, WORD_BATCH_NORM) ||
        (has_statistics && (has_scale || !span_is(module->of_kind[USE_MEAN]->part, "mean"))))
        return read_as(LAYER_BATCH_NORM, FRAMEWORK_UNKNOWN);
    return read_as(has_scale && says(module, WORD_NORM) ? LAYER_NORM : LAYER_UNKNOWN,
                   FRAMEWORK_UNKNOWN);
}

/* "weight" and "bias" mean what the module makes of them. */
static enum use_kind kind_in(const struct module *module, enum layer_op op,
                             const struct member *member)
{
    bool is_norm = op == LAYER_NORM || op == LAYER_BATCH_NORM;
    int rank = rank_of(member);
    if (word_is(member->part, WORD_WEIGHT) && is_norm)
        return USE_SCALE;
    if (word_is(member->part, WORD_WEIGHT) && op == LAYER_EMBEDDING)
        return USE_TABLE;
    if (word_is(member->part, WORD_WEIGHT))
        return rank > 2 || (op && rank == 2) ? USE_KERNEL : USE_UNKNOWN;
    if (member->kind == USE_BIAS && is_norm)
        return USE_SHIFT;
    if (kind_is_matrix(member->kind))
        return rank > 2 || (rank == 2 && (op || !span_is(member->part, "weights"))) ? member->kind
                                                                                    : USE_UNKNOWN;
    if (kind_is_bias(member->kind))
        return rank <= 2 ? member->kind : USE_UNKNOWN;
    /* Alone, a "beta" or a "scale" may be anything. */
    const struct member *const *of_kind = module->of_kind;
    bool is_one_of_two = member->kind == USE_SCALE || member->kind == USE_SHIFT
                             ? of_kind[USE_SCALE] && of_kind[USE_SHIFT]
                             : of_kind[USE_MEAN] && of_kind[USE_VARIANCE];
    return is_norm || (!op && is_one_of_two) ? member->kind : USE_UNKNOWN;
}

/* Where the op is open, the word for the kernel still shows the framework. */
static enum framework framework_of(const struct module *module, const struct member *member,
                                   struct reading reading)
{
    const struct member *kernel =
        module->of_kind[USE_KERNEL] ? module->of_kind[USE_KERNEL] : module->weight;
    if (member != kernel && !member->kind)
        return FRAMEWORK_UNKNOWN;
    if (op_has_kernel(reading.op))
        return reading.convention->framework;
    return kernel && (member == kernel || member->kind == USE_BIAS) ? kernel->framework
                                                                    : FRAMEWORK_UNKNOWN;
}

static struct use use_by_name(const struct module *module, const struct member *member,
                              struct reading reading)
{
    enum use_kind kind = kind_in(module, reading.op, member);
    /* A bias beside a bare vector is as likely the shift of a normalization. */
    if (!reading.op && rank_of(module->weight) == 1)
        kind = USE_UNKNOWN;
    if (member->kind == USE_TABLE && rank_of(member) == 2)
        reading = read_as(LAYER_EMBEDDING, FRAMEWORK_KERAS);
    else if (word_is(member->part, WORD_DEPTHWISE_KERNEL))
        reading = read_as(LAYER_DEPTHWISE_CONV, FRAMEWORK_KERAS);
    else if (span_starts_with(member->part, "pointwise"))
        reading = read_as(LAYER_CONV, FRAMEWORK_KERAS);
    else if (kind == USE_BIAS && module->of_kind[USE_KERNEL] &&
             word_is(module->of_kind[USE_KERNEL]->part, WORD_DEPTHWISE_KERNEL))
        reading = read_as(LAYER_UNKNOWN, FRAMEWORK_UNKNOWN);
    struct use use = {
        .layer = member->scope, .op = kind ? reading.op : LAYER_UNKNOWN, .kind = kind};
    if (use.op)
        use.axes = axes_by_convention(reading.convention, kind, member->tensor->shape);
    use.framework = framework_of(module, member, reading);
    use.evidence = kind || use.layer.size ? EVIDENCE_NAME : EVIDENCE_NONE;
    return use;
}

/* A graph may show no more of a normalization than that it multiplies and adds. */
static bool completes(struct use named, struct use known)
{
    return known.op == LAYER_OTHER && !known.kind && named.op == LAYER_BATCH_NORM;
}

static int scope_then_part(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order
                 : span_compare(((const struct member *)a)->part, ((const struct member *)b)->part);
}

static bool has_transposed_layers(const struct member *members, size_t count)
{
    for (size_t first = 0; first < count;) {
        struct module module = module_of(members + first, count - first);
        if (rank_of(module.weight) == 2 && bias_tells(&module, module.weight, 1, 0))
            return true;
        first += module.count;
    }
    return false;
}

bool uses_from_names(struct uses *uses, const struct tensor_label *labels, bool are_constants,
                     struct error *error)
{
    AUTO(buffer_free) struct buffer found = {0};
    for (size_t i = 0; i < uses->count; i++) {
        const struct tensor *tensor = uses->listed[i].tensor;
        const struct tensor_label *label =
            tensor->set == uses->tensors ? &labels[tensor_number(tensor)] : NULL;
        if (!label || label->role != ROLE_WEIGHT)
            continue;
        struct member member =
            member_of(tensor, label->name.size ? label->name : uses->listed[i].path);
        BUFFER_PUSH(&found, member);
    }
    if (!buffer_ok(&found, error))
        return false;
    const struct member *members = BUFFER_ITEMS(&found, struct member);
    size_t count = BUFFER_COUNT(&found, struct member);
    sort_items(found.data, count, sizeof *members, scope_then_part);
    bool are_some_transposed = has_transposed_layers(members, count);
    for (size_t first = 0; first < count;) {
        struct module module = module_of(members + first, count - first);
        struct reading reading = read_module(&module, are_some_transposed);
        for (size_t i = 0; i < module.count; i++) {
            struct use *use = use_of(uses, module.members[i].tensor);
            struct use named = use_by_name(&module, &module.members[i], reading);
            if (use->evidence ? completes(named, *use) : named.kind || !are_constants)
                *use = named;
        }
        first += module.count;
    }
    return true;
}
