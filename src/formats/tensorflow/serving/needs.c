#include "formats/tensorflow/serving/needs.h"

#include "base/limits.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/node_types.h"
#include "formats/tensorflow/serving/example.h"
#include "formats/tensorflow/serving/features.h"
#include "formats/tensorflow/serving/samples.h"
#include "model/graph/traces.h"

/* Enough for the usual networks to shrink without running out of pixels. */
#define IMAGE_SIDE 224

/* Whose values a step gives, at most rearranged: those of an input or of a feature. */
struct origin {
    uint32_t input;   /* one more than its number, or 0 */
    uint32_t feature; /* the same */
    bool has_its_shape;
    bool is_decoded; /* from base64 */
};

/* A failure is left in the reader. */
struct finder {
    const struct signature *signature;
    const struct trace *trace;
    struct arena *arena;
    struct input_needs *inputs;
    struct reader reader;
    struct arena scratch;
    struct buffer features;
    struct buffer inner_features;
    struct origin *origins;      /* by step */
    struct dense_outputs *dense; /* by step */
    bool shrinks_images;
};

static void finder_free(struct finder *finder)
{
    reader_free(&finder->reader);
    arena_free(&finder->scratch);
    buffer_free(&finder->features);
    buffer_free(&finder->inner_features);
}

static struct origin origin_of(const struct finder *finder, const struct step *step, size_t input)
{
    if (input >= step->input_count)
        return (struct origin){0};
    struct value value = step->inputs[input];
    const struct dense_outputs *dense = &finder->dense[value.step];
    uint32_t n = value.output ? value.index : value.index - dense->first_output;
    if (n < dense->count && (!value.output || span_is(span_of(value.output), "dense_values") ||
                             span_is(span_of(value.output), "context_dense_values")))
        return (struct origin){.feature = (uint32_t)dense->first_feature + n + 1};
    return finder->origins[value.step];
}

/* The variable or constant that the input is, or NULL. */
static const struct step *stored_input(const struct trace *trace, const struct step *step,
                                       size_t input)
{
    step = step_input(trace, step, input);
    if (span_is(step_op(step), "ReadVariableOp"))
        step = step_input(trace, step, 0);
    return step->kind == STEP_VARIABLE || step->kind == STEP_CONSTANT ? step : NULL;
}

static struct origin pass_on(const struct finder *finder, const struct step *step)
{
    static const char *const rearranging[] = {"BatchDataset",
                                              "Concat",
                                              "EnsureShape",
                                              "Enter",
                                              "Exit",
                                              "ExpandDims",
                                              "Gather",
                                              "Merge",
                                              "Pack",
                                              "PrefetchDataset",
                                              "Reshape",
                                              "Slice",
                                              "Snapshot",
                                              "Split",
                                              "Squeeze",
                                              "StopGradient",
                                              "StridedSlice",
                                              "Switch",
                                              "TensorArrayRead",
                                              "TensorArrayScatter",
                                              "TensorListFromTensor",
                                              "TensorListGetItem",
                                              "TensorSliceDataset",
                                              "Tile",
                                              "Unpack",
                                              NULL};
    static const char *const scaling[] = {"Add", "AddV2",   "Cast", "Div",
                                          "Mul", "RealDiv", "Sub",  NULL};
    struct span op = step_op(step);
    struct origin origin = origin_of(finder, step, 0);
    if (origin.has_its_shape && span_among(op, scaling) &&
        (step->input_count == 1 || stored_input(finder->trace, step, 1)))
        return origin;
    if (span_is(op, "DecodeBase64")) {
        origin.is_decoded = true;
        return origin;
    }
    if (step->kind != STEP_PARAMETER && !span_starts_with_any(op, rearranging))
        return (struct origin){0};
    for (size_t i = 1; i < step->input_count && !origin.input && !origin.feature; i++)
        origin = origin_of(finder, step, i);
    origin.has_its_shape = false;
    return origin;
}

static struct shape stored_shape(struct finder *finder, const struct step *step, size_t input)
{
    step = stored_input(finder->trace, step, input);
    if (!step)
        return SHAPE_UNKNOWN;
    return node_shape(finder->trace->links->nodes, step->vertex->node, &finder->reader,
                      &finder->scratch);
}

static bool has_flag(struct finder *finder, const struct step *step, const char *name)
{
    return wire_find_varint(node_attribute(step->vertex->node, name, &finder->reader), ATTR_BOOL);
}

/* What the op asks of the shape of that input. `dims` has room for four. */
static struct shape asked_shape(struct finder *finder, const struct step *step, size_t input,
                                int64_t *dims)
{
    static const char *const of_scalars[] = {
        "DecodeBmp",   "DecodeGif", "DecodeImage",        "DecodeJpeg",
        "DecodePng",   "DecodeWav", "ParseSingleExample", "ParseSingleSequenceExample",
        "ParseTensor", "ReadFile",  "WriteFile",          NULL};
    struct span op = step_op(step);
    if (input == 0 ? span_among(op, of_scalars) : input == 1 && span_is(op, "Switch"))
        return (struct shape){dims, 0};
    if (input == 1 && span_starts_with(op, "Assign"))
        return stored_shape(finder, step, 0);
    bool is_convolution = span_is(op, "Conv2D") || span_is(op, "DepthwiseConv2dNative");
    bool is_product = span_is(op, "MatMul") && !has_flag(finder, step, "transpose_a");
    if (input != 0 || (!is_convolution && !is_product))
        return SHAPE_UNKNOWN;
    struct shape kernel = stored_shape(finder, step, 1);
    int rank = is_product ? 2 : 4;
    for (int axis = 0; axis < rank; axis++)
        dims[axis] = -1;
    if (kernel.rank == rank)
        dims[rank - 1] = kernel.dims[is_product ? has_flag(finder, step, "transpose_b") : 2];
    return (struct shape){dims, rank};
}

/* Fills in what is unknown of a shape, and changes nothing else. */
static void narrow_shape(struct finder *finder, struct shape *shape, struct shape other)
{
    int64_t dims[LIMIT_RANK];
    struct reader *reader = &finder->reader;
    if (other.rank == RANK_UNKNOWN || (shape->rank != RANK_UNKNOWN && shape->rank != other.rank))
        return;
    for (int axis = 0; axis < other.rank; axis++)
        dims[axis] = shape->rank == other.rank && shape->dims[axis] >= 0 ? shape->dims[axis]
                                                                         : other.dims[axis];
    if (!reader->failed && !shape_equal(*shape, (struct shape){dims, other.rank}))
        reader_require(reader, shape_keep(shape, dims, (size_t)other.rank, reader->source->path,
                                          finder->arena, reader->error));
}

static bool shrinks_images(struct finder *finder, const struct step *step)
{
    static const char *const ops[] = {"AvgPool", "Conv2D", "DepthwiseConv2dNative", "MaxPool",
                                      NULL};
    return span_among(step_op(step), ops) &&
           span_is(
               wire_name(wire_find(node_attribute(step->vertex->node, "padding", &finder->reader),
                                   ATTR_STRING)),
               "VALID");
}

static void follow_step(struct finder *finder, size_t number)
{
    const struct step *step = &finder->trace->steps[number];
    struct origin origin = origin_of(finder, step, 0);
    finder->origins[number] = pass_on(finder, step);
    finder->shrinks_images = finder->shrinks_images || shrinks_images(finder, step);
    for (size_t i = 0; i < 2; i++) {
        struct origin used = origin_of(finder, step, i);
        int64_t dims[4];
        if (used.has_its_shape)
            narrow_shape(finder, &finder->inputs[used.input - 1].shape,
                         asked_shape(finder, step, i, dims));
    }
    if (origin.input && parses_examples(step_op(step))) {
        const struct signature_tensor *input =
            &finder->signature->sides[SIDE_INPUTS].tensors[origin.input - 1];
        finder->dense[number] = list_features(&finder->features, finder->trace, step, input->key,
                                              &finder->reader, finder->arena);
    } else if (parses_examples(step_op(step))) {
        list_features(&finder->inner_features, finder->trace, step, SPAN(""), &finder->reader,
                      finder->arena);
    } else if (origin.input || origin.feature) {
        struct sample *sample =
            origin.input
                ? &finder->inputs[origin.input - 1].sample
                : &BUFFER_ITEMS(&finder->features, struct feature)[origin.feature - 1].sample;
        if (sample->bytes.size)
            return;
        *sample = sample_for(step, &finder->reader, finder->arena);
        if (origin.is_decoded && sample->bytes.size)
            *sample = sample_in_base64(*sample, &finder->reader, finder->arena);
    }
}

static void follow_inputs(struct finder *finder)
{
    static const int64_t image[] = {-1, IMAGE_SIDE, IMAGE_SIDE, -1};
    static const int64_t series[] = {-1, IMAGE_SIDE, -1};
    const struct trace *trace = finder->trace;
    size_t count = finder->signature->sides[SIDE_INPUTS].count;
    size_t number = 1;
    for (uint32_t i = 0; i < count; i++) {
        const struct signature_tensor *input = &finder->signature->sides[SIDE_INPUTS].tensors[i];
        const struct vertex *fed = input->has_components ? NULL : trace->steps[number].vertex;
        if (fed)
            finder->origins[number] = (struct origin){i + 1, .has_its_shape = true};
        if (fed && fed->kind == VERTEX_PLACEHOLDER && trace->links->nodes->producer)
            narrow_shape(
                finder, &finder->inputs[i].shape,
                node_shape(trace->links->nodes, fed->node, &finder->reader, &finder->scratch));
        number += component_count(input);
    }
    for (; number < trace->count && !finder->reader.failed; number++)
        follow_step(finder, number);
    for (size_t i = 0; i < count && finder->shrinks_images; i++) {
        struct shape *shape = &finder->inputs[i].shape;
        if (shape->rank == 3 || shape->rank == 4)
            narrow_shape(finder, shape,
                         (struct shape){shape->rank == 3 ? series : image, shape->rank});
    }
}

static const struct feature *keep_features(struct finder *finder, struct buffer *features,
                                           size_t *count, struct error *error)
{
    if (!settle_features(features, error))
        return NULL;
    *count = BUFFER_COUNT(features, struct feature);
    return arena_adopt(finder->arena, features, error);
}

static bool add_examples(struct finder *finder, struct needs *needs, struct error *error)
{
    for (size_t first = 0, end = 0; first < needs->feature_count; first = end) {
        struct span key = needs->features[first].input;
        while (end < needs->feature_count && span_equal(needs->features[end].input, key))
            end++;
        size_t input = (size_t)(signature_tensor(finder->signature, SIDE_INPUTS, key) -
                                finder->signature->sides[SIDE_INPUTS].tensors);
        if (!example_sample(&finder->inputs[input].sample, needs->features + first, end - first,
                            finder->reader.source->path, finder->arena, error))
            return false;
    }
    return true;
}

/* Most signatures say it all, and are spared the walk. */
static bool leaves_questions(const struct signature_tensor *input)
{
    for (int axis = 1; axis < input->shape.rank; axis++)
        if (input->shape.dims[axis] < 0)
            return true;
    return input->shape.rank == RANK_UNKNOWN || input->dtype == DTYPE_STRING || !input->dtype;
}

static void *build_needs(const void *subject, struct arena *arena, struct error *error)
{
    const struct signature *signature = ((const struct graph_signature *)subject)->signature;
    size_t count = signature->sides[SIDE_INPUTS].count;
    struct needs *needs = ARENA_NEW(arena, struct needs, 1, error);
    AUTO(finder_free) struct finder finder = {signature, .arena = arena};
    if (!needs ||
        !(needs->inputs = finder.inputs = ARENA_NEW(arena, struct input_needs, count, error)))
        return NULL;
    bool has_questions = false;
    for (size_t i = 0; i < count; i++) {
        finder.inputs[i].shape = signature->sides[SIDE_INPUTS].tensors[i].shape;
        has_questions |= leaves_questions(&signature->sides[SIDE_INPUTS].tensors[i]);
    }
    if (!has_questions)
        return needs;
    const struct trace *trace = finder.trace = signature_trace(subject, error);
    if (!trace ||
        !(finder.origins = ARENA_NEW(&finder.scratch, struct origin, trace->count, error)) ||
        !(finder.dense = ARENA_NEW(&finder.scratch, struct dense_outputs, trace->count, error)))
        return NULL;
    finder.reader = reader_on(trace->links->nodes->source, error);
    follow_inputs(&finder);
    if (finder.reader.failed ||
        !(needs->features =
              keep_features(&finder, &finder.features, &needs->feature_count, error)) ||
        !(needs->inner_features =
              keep_features(&finder, &finder.inner_features, &needs->inner_feature_count, error)))
        return NULL;
    return add_examples(&finder, needs, error) ? needs : NULL;
}

const struct needs *graph_needs(const struct meta_graph *graph, const struct signature *signature,
                                struct error *error)
{
    const struct graph_signature *subject = graph_signature(graph, signature, error);
    return subject ? memo_get(graph->memo, build_needs, subject, error) : NULL;
}
