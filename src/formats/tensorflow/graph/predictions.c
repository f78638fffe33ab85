#include "formats/tensorflow/graph/predictions.h"

/* What a node depends on. */
enum {
    ON_DATA = 1,
    ON_VARIABLES = 2,
    ON_BOTH = ON_DATA | ON_VARIABLES,
};

static bool is_loss_op(struct span op)
{
    return span_ends_with(op, "CrossEntropyWithLogits") || span_starts_with(op, "CTCLoss");
}

static bool is_reduction(struct span op)
{
    return span_is(op, "Mean") || span_is(op, "Sum") || span_is(op, "L2Loss");
}

/* What a loss may do to a prediction before it meets the labels. */
static bool prepares(struct span op)
{
    static const char *const ops[] = {"Add",        "AddV2",        "Cast",       "ClipByValue",
                                      "ExpandDims", "Log",          "LogSoftmax", "Maximum",
                                      "Minimum",    "Neg",          "Reshape",    "Slice",
                                      "Squeeze",    "StridedSlice", "Sub",        NULL};
    return span_among(op, ops);
}

static bool is_arithmetic(struct span op)
{
    static const char *const ops[] = {"Abs",      "AddN", "Div",    "DivNoNan",          "Identity",
                                      "Log1p",    "Mul",  "Pow",    "RealDiv",           "Select",
                                      "SelectV2", "Sqrt", "Square", "SquaredDifference", NULL};
    return span_among(op, ops) || prepares(op) || is_reduction(op) || is_loss_op(op);
}

static uint8_t input_flags(const uint8_t *flags, const struct vertex *vertex, uint32_t input)
{
    uint32_t from = vertex->edges[input].vertex;
    return from == NO_VERTEX ? 0 : flags[from];
}

static uint8_t flags_of(const uint8_t *flags, const struct vertex *vertex)
{
    static const char *const sources[] = {"IteratorGetNext", "Placeholder", "QueueDequeue", NULL};
    static const char *const measures[] = {"Rank", "Shape", "Size", "ZerosLike", NULL};
    struct span op = vertex->node->op->name;
    if (vertex->kind == VERTEX_VARIABLE)
        return ON_VARIABLES;
    if (span_starts_with_any(op, sources))
        return ON_DATA;
    uint8_t all = 0;
    for (uint32_t i = 0; i < vertex->data_count && !span_starts_with_any(op, measures); i++)
        all |= input_flags(flags, vertex, i);
    return all;
}

/* The only input that depends on data and variables alike, or NO_VERTEX. */
static uint32_t model_input(const uint8_t *flags, const struct vertex *vertex, uint8_t *others)
{
    uint32_t found = NO_VERTEX;
    *others = 0;
    for (uint32_t i = 0; i < vertex->data_count; i++) {
        if (input_flags(flags, vertex, i) != ON_BOTH || found != NO_VERTEX)
            *others |= input_flags(flags, vertex, i);
        else
            found = vertex->edges[i].vertex;
    }
    return found;
}

/* What the node holds against labels, or NO_VERTEX. */
static uint32_t compared_input(const uint8_t *flags, const struct vertex *vertex)
{
    static const char *const comparing[] = {"Mul", "SquaredDifference", "Sub", NULL};
    uint8_t others;
    uint32_t input = model_input(flags, vertex, &others);
    struct span op = vertex->node->op->name;
    return is_loss_op(op) || (span_among(op, comparing) && others == ON_DATA) ? input : NO_VERTEX;
}

/* Goes back over what the loss did to it, but not over a bias. */
static uint32_t prediction_behind(const uint8_t *flags, const struct body *body, uint32_t number)
{
    for (int hops = 0; hops < 16 && prepares(body->vertices[number].node->op->name); hops++) {
        uint8_t others;
        uint32_t input = model_input(flags, &body->vertices[number], &others);
        if (input == NO_VERTEX || others)
            break;
        number = input;
    }
    return number;
}

static bool uses_loss(const struct training_nodes *found, const struct vertex *vertex)
{
    for (uint32_t i = 0; i < vertex->data_count; i++)
        if (vertex->edges[i].vertex != NO_VERTEX && found->is_loss[vertex->edges[i].vertex])
            return true;
    return false;
}

/* TensorFlow stores each node after its inputs, so one pass in each direction does. */
bool find_training_nodes(struct training_nodes *found, const struct body *body, struct arena *arena,
                         struct error *error)
{
    uint32_t count = body->node_count;
    uint8_t *flags = ARENA_NEW(arena, uint8_t, count, error);
    bool *is_reduced = ARENA_NEW(arena, bool, count, error);
    *found = (struct training_nodes){ARENA_NEW(arena, bool, count, error),
                                     ARENA_NEW(arena, bool, count, error)};
    if (!flags || !is_reduced || !found->is_loss || !found->is_prediction)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const struct vertex *vertex = &body->vertices[i];
        flags[i] = flags_of(flags, vertex);
        found->is_loss[i] =
            is_arithmetic(vertex->node->op->name) &&
            (uses_loss(found, vertex) || compared_input(flags, vertex) != NO_VERTEX);
        found->has_loss_op |= is_loss_op(vertex->node->op->name);
    }
    for (uint32_t i = count; i-- > 0;) {
        const struct vertex *vertex = &body->vertices[i];
        struct span op = vertex->node->op->name;
        bool is_in_gradient = span_contains(vertex->node->name, "gradients");
        if (!found->is_loss[i] || is_in_gradient ||
            !(is_reduced[i] || is_reduction(op) || is_loss_op(op)))
            continue;
        uint32_t compared = compared_input(flags, vertex);
        if (compared != NO_VERTEX && (is_loss_op(op) || !uses_loss(found, vertex))) {
            found->is_prediction[prediction_behind(flags, body, compared)] = true;
            continue;
        }
        for (uint32_t n = 0; n < vertex->data_count; n++)
            if (vertex->edges[n].vertex != NO_VERTEX)
                is_reduced[vertex->edges[n].vertex] = true;
    }
    return true;
}
