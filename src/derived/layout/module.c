#include "derived/layout/module.h"

#include "base/escape.h"
#include "tensor/inner.h"
#include "tensor/plain.h"
#include "tensor/strided.h"

#include <inttypes.h>

bool refuse_layer(const struct porting *porting, const char *format, ...)
{
    const struct old_layer *layer = porting->layer;
    struct span class_name = layer->blueprint.class_name;
    struct error reason;
    va_list values;
    va_start(values, format);
    error_set_list(&reason, ERROR_NONE, format, values);
    va_end(values);
    return fail(porting->error, ERROR_UNSUPPORTED,
                "%s: layer %s (%s) cannot be ported to torch.nn exactly: %s; port the model by "
                "hand, and check it with smtool match",
                porting->draft.source->location.path, show(layer->name).text,
                class_name.size ? show(class_name).text : layer_op_name(layer->weights->use.op),
                reason.message);
}

struct old_weight *take_weight(const struct porting *porting, enum use_kind kind, const char *text)
{
    const struct old_layer *layer = porting->layer;
    for (struct old_weight *weight = layer->weights; weight < layer->weights + layer->count;
         weight++) {
        bool is_within = span_has_prefix(weight->path, layer->name);
        struct span own = span_from(weight->path, is_within ? layer->name.size : 0);
        if (!weight->is_taken && weight->use.kind == kind && (!*text || span_contains(own, text))) {
            weight->is_taken = true;
            return weight;
        }
    }
    return NULL;
}

static void add_formatted(struct buffer *out, const char *format, va_list values) PRINTF_LIKE(2, 0);

static void add_formatted(struct buffer *out, const char *format, va_list values)
{
    struct error text;
    error_set_list(&text, ERROR_NONE, format, values);
    buffer_add_text(out, text.message);
}

void module_begin(struct porting *porting, const char *part, const char *format, ...)
{
    porting->name.size = 0;
    buffer_add_replacing(&porting->name, porting->layer->name, '/', '.');
    if (*part)
        buffer_printf(&porting->name, ".%s", part);
    va_list values;
    va_start(values, format);
    add_formatted(&porting->call, format, values);
    va_end(values);
}

void remark(struct porting *porting, const char *format, ...)
{
    buffer_add_text(&porting->remarks, porting->remarks.size ? "; " : "  # ");
    va_list values;
    va_start(values, format);
    add_formatted(&porting->remarks, format, values);
    va_end(values);
}

void remark_on_activation(struct porting *porting)
{
    if (porting->layer->activation.size)
        remark(porting, "then %s", show(porting->layer->activation).text);
}

bool module_end(struct porting *porting)
{
    AUTO(buffer_free) struct buffer line = {0};
    if (porting->layer->blueprint.is_for_each_step)
        remark(porting, "for each time step");
    buffer_add_span(&line, buffer_span(&porting->name));
    buffer_printf(&line, " = nn.%s)%s", buffer_text(&porting->call),
                  buffer_text(&porting->remarks));
    line.failed |= porting->name.failed || porting->call.failed || porting->remarks.failed;
    porting->call.size = 0;
    porting->remarks.size = 0;
    return add_to_recipe(porting->draft.model, "Module", &line, porting->error);
}

/* PyTorch keeps the heads within the axis that follows them, and takes the channels of a depthwise
 * convolution for its outputs. */
static enum axis meaning_in_pytorch(struct axes axes, int axis)
{
    enum axis meaning = axes.of[axis];
    if (meaning == AXIS_HEADS && axis + 1 < axes.count)
        return axes.of[axis + 1];
    if (meaning == AXIS_MULTIPLIER || (meaning == AXIS_IN && has_axis(axes, AXIS_MULTIPLIER)))
        return AXIS_OUT;
    return meaning;
}

static int spatial_rank_of(struct axes axes)
{
    return has_axis(axes, AXIS_DEPTH) + has_axis(axes, AXIS_HEIGHT) + has_axis(axes, AXIS_WIDTH);
}

bool turn_kernel(const struct porting *porting, const struct old_weight *kernel, enum layer_op op,
                 struct turned *turned)
{
    struct axes own = kernel->use.axes;
    struct shape shape = kernel->tensor->shape;
    struct axes wanted =
        axes_fit(convention_of(FRAMEWORK_PYTORCH, op)->kernel, 2 + spatial_rank_of(own));
    int64_t strides[MOST_NAMED_AXES];
    uint64_t elements = 1;
    *turned = (struct turned){.cutting.tensor = kernel->tensor, .rank = wanted.count};
    if (own.count != shape.rank || !wanted.count)
        return refuse_layer(porting, "the axes of %s are not known", show(kernel->path).text);
    dense_strides(shape, false, strides);
    for (int i = 0; i < wanted.count; i++) {
        turned->dims[i] = 1;
        for (int axis = 0; axis < own.count; axis++) {
            if (meaning_in_pytorch(own, axis) != wanted.of[i])
                continue;
            turned->cutting.axes[turned->cutting.rank++] =
                (struct slice_axis){.length = shape.dims[axis], .stride = strides[axis]};
            turned->dims[i] *= shape.dims[axis];
        }
        elements *= (uint64_t)turned->dims[i];
    }
    return elements == kernel->tensor->elements ||
           refuse_layer(porting, "%s has an axis that the module lacks", show(kernel->path).text);
}

/* Gives it the key of the module's parameter, and a copy of the shape. */
static bool shape_parameter(struct porting *porting, struct tensor *like, const char *name,
                            struct shape shape)
{
    struct model *model = porting->draft.model;
    AUTO(buffer_free) struct buffer key = {0};
    buffer_add_span(&key, buffer_span(&porting->name));
    buffer_printf(&key, ".%s", name);
    *like = (struct tensor){.key = buffer_span(&key), .set = &model->tensors};
    shape_elements(shape, &like->elements);
    return buffer_ok(&key, porting->error) &&
           arena_keep(&model->arena, &like->key, porting->error) &&
           shape_keep(&like->shape, shape.dims, (size_t)shape.rank, model->location.path,
                      &model->arena, porting->error);
}

bool add_joined(struct porting *porting, const char *name, struct shape shape,
                const struct cutting *cuttings, size_t count)
{
    struct tensor like;
    uint32_t dtype = cuttings->tensor->dtype;
    for (size_t i = 1; i < count; i++)
        if (cuttings[i].tensor->dtype != dtype)
            return refuse_layer(porting, "its weights differ in type");
    const struct computation *joined =
        join_cuttings(&porting->draft.tensors, cuttings, count, porting->error);
    return joined && shape_parameter(porting, &like, name, shape) &&
           draft_add(&porting->draft, computed_tensor(&like, dtype, joined),
                     (struct tensor_label){0}, porting->error);
}

bool add_turned(struct porting *porting, const char *name, const struct turned *turned)
{
    return add_joined(porting, name, shape_of_turned(turned), &turned->cutting, 1);
}

bool add_filled(struct porting *porting, const char *name, struct shape shape, uint32_t dtype,
                enum filling filling)
{
    struct tensor like;
    return shape_parameter(porting, &like, name, shape) &&
           draft_add(&porting->draft, filled_tensor(&like, dtype, filling),
                     (struct tensor_label){0}, porting->error);
}

bool add_counter(struct porting *porting, const char *name)
{
    static const int64_t zero = 0;
    struct draft *draft = &porting->draft;
    struct tensor like;
    struct source *source = ARENA_NEW(&draft->model->arena, struct source, 1, porting->error);
    if (!source || !shape_parameter(porting, &like, name, (struct shape){0}))
        return false;
    *source = source_in_memory((struct span){.data = (const char *)&zero, .size = sizeof zero},
                               draft->model->location.path);
    struct tensor *counter =
        inner_plain(&draft->tensors, &like, DTYPE_INT64, 1, source, 0, porting->error);
    if (!counter)
        return false;
    counter->shape = like.shape;
    return draft_add(draft, *counter, (struct tensor_label){.role = ROLE_OTHER}, porting->error);
}

bool require_length(const struct porting *porting, const struct old_weight *weight, int64_t length)
{
    return weight->tensor->elements == (uint64_t)length ||
           refuse_layer(porting, "%s has %" PRIu64 " numbers, where the module has %" PRId64,
                        show(weight->path).text, weight->tensor->elements, length);
}

bool add_bias(struct porting *porting, const struct old_weight *bias, int64_t length)
{
    if (!bias) {
        buffer_add_text(&porting->call, ", bias=False");
        return true;
    }
    struct cutting cutting = whole_cutting(bias->tensor);
    return require_length(porting, bias, length) &&
           add_joined(porting, "bias", (struct shape){.dims = &length, .rank = 1}, &cutting, 1);
}
