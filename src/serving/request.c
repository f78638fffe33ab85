#include "serving/request.h"

#include "base/escape.h"
#include "base/limits.h"
#include "model/json.h"
#include "model/needs.h"
#include "serving/methods.h"
#include "serving/rest.h"

#include <resolv.h>

struct filler {
    struct span element;
    struct shape shape;
    uint64_t sizes[LIMIT_RANK + 1]; /* of the text of a value that lacks the first n axes */
};

static void print_binary(struct buffer *out, struct span bytes)
{
    size_t size = 4 * divide_up(bytes.size, 3);
    buffer_add_text(out, "{\"b64\":\"");
    char *room = buffer_room(out, size + 1);
    if (room && b64_ntop((const unsigned char *)bytes.data, bytes.size, room, size + 1) >= 0)
        out->size += size;
    buffer_add_text(out, "\"}");
}

static void print_element(struct buffer *out, uint32_t dtype, struct sample sample)
{
    enum dtype_kind kind = dtype_of(dtype)->kind;
    if (sample.is_binary && (kind == KIND_STRING || sample.bytes.size))
        print_binary(out, sample.bytes);
    else if (kind == KIND_STRING)
        json_print_name(out, sample.bytes.size ? sample.bytes : SPAN(""));
    else if (kind == KIND_BOOL)
        buffer_add_text(out, "false");
    else
        buffer_add_text(out, kind == KIND_SIGNED || kind == KIND_UNSIGNED ? "0" : "0.0");
}

static uint64_t length_of(const struct filler *filler, int axis)
{
    return filler->shape.dims[axis] < 0 ? 1 : (uint64_t)filler->shape.dims[axis];
}

/* An unknown axis gets one element. An unknown rank gets one axis, as a batch would have. */
static bool filler_start(struct filler *filler, struct span element, struct shape shape)
{
    static const int64_t one_axis[] = {-1};
    filler->element = element;
    filler->shape = shape.rank == RANK_UNKNOWN ? (struct shape){one_axis, 1} : shape;
    filler->sizes[filler->shape.rank] = filler->element.size;
    for (int axis = filler->shape.rank - 1; axis >= 0; axis--) {
        uint64_t items;
        if (!multiply_fits(length_of(filler, axis), filler->sizes[axis + 1] + 1, &items) ||
            items > GIB * KIB)
            return false;
        filler->sizes[axis] = MAX(items, 1) + 1;
    }
    return true;
}

static void put_value(const struct filler *filler, int axis, struct window *window)
{
    if (axis == filler->shape.rank) {
        window_put(window, filler->element);
        return;
    }
    uint64_t end = window->position + filler->sizes[axis];
    uint64_t stride = filler->sizes[axis + 1] + 1;
    uint64_t length = length_of(filler, axis);
    window_put(window, SPAN("["));
    uint64_t item =
        window->start > window->position ? (window->start - window->position) / stride : 0;
    for (window->position += item * stride; item < length && !window_is_full(window); item++) {
        put_value(filler, axis + 1, window);
        window_put(window, item + 1 < length ? SPAN(",") : SPAN(""));
    }
    window->position = end - 1;
    window_put(window, SPAN("]"));
}

/* What is waiting to be put into the window. */
struct request {
    const struct signature *signature;
    struct window *window;
    struct buffer text;
    struct buffer element;
    size_t members;
};

static void request_free(struct request *request)
{
    buffer_free(&request->text);
    buffer_free(&request->element);
}

static bool put_member(struct request *request, struct span key, uint32_t dtype,
                       struct input_needs needs, struct error *error)
{
    struct filler filler;
    request->element.size = 0;
    print_element(&request->element, dtype, needs.sample);
    if (!buffer_ok(&request->element, error))
        return false;
    if (!filler_start(&filler, buffer_span(&request->element), needs.shape))
        return fail(error, ERROR_LIMIT,
                    "input %s of signature %s would take over 1 TiB of JSON; see signature.json",
                    show(key).text, show(request->signature->key).text);
    buffer_add_text(&request->text, request->members++ ? ",\n    " : "\n    ");
    json_print_name(&request->text, key);
    buffer_add_text(&request->text, ": ");
    if (!window_flush(request->window, &request->text, error))
        return false;
    put_value(&filler, 0, request->window);
    return true;
}

static bool put_inputs(struct request *request, const struct needs *needs, struct error *error)
{
    buffer_add_text(&request->text, "\"inputs\": {");
    for (size_t i = 0; i < request->signature->sides[SIDE_INPUTS].count; i++) {
        const struct signature_tensor *input = &request->signature->sides[SIDE_INPUTS].tensors[i];
        struct input_needs own =
            needs->inputs ? needs->inputs[i] : (struct input_needs){input->shape};
        /* Serving takes such a name to mean binary data. */
        own.sample.is_binary |= span_ends_with(input->key, "_bytes");
        if (!put_member(request, input->key, input->dtype, own, error))
            return false;
    }
    buffer_add_text(&request->text, "\n  }");
    return true;
}

static bool put_examples(struct request *request, const struct needs *needs, struct error *error)
{
    buffer_add_text(&request->text, "\"examples\": [{");
    for (size_t i = 0; i < needs->feature_count; i++) {
        const struct feature *feature = &needs->features[i];
        int64_t length = (int64_t)feature_length(feature);
        struct input_needs own = {{&length, feature->shape.rank != 0}, feature->sample};
        bool is_new = !span_equal(feature->key, i ? feature[-1].key : SPAN(""));
        if (is_new && !put_member(request, feature->key, feature->dtype, own, error))
            return false;
    }
    buffer_add_text(&request->text, "\n  }]");
    return true;
}

/* Serving builds an Example from such a list, and never a SequenceExample. Predict calls any
 * signature, so it serves for those that only claim to classify or regress. */
static bool wants_examples(const struct signature *signature, const struct needs *needs)
{
    for (size_t i = 0; i < needs->feature_count; i++)
        if (needs->features[i].is_sequence)
            return false;
    return needs->feature_count && takes_example_list(signature);
}

bool request_put(const struct meta_graph *graph, const struct signature *signature,
                 struct window *window, struct error *error)
{
    const struct needs *needs = signature_needs(graph, signature, error);
    if (!needs)
        return false;
    AUTO(request_free) struct request request = {.signature = signature, .window = window};
    buffer_add_text(&request.text, "{\n  \"signature_name\": ");
    json_print_name(&request.text, signature->key);
    /* Serving ignores a key that it does not know. */
    if (!signature->is_internal && explain_no_rest_request(&request.element, signature)) {
        buffer_add_text(&request.text, ",\n  \"no_rest_request\": ");
        json_print_name(&request.text, buffer_span(&request.element));
    }
    buffer_add_text(&request.text, ",\n  ");
    if (!(wants_examples(signature, needs) ? put_examples : put_inputs)(&request, needs, error))
        return false;
    buffer_add_text(&request.text, "\n}\n");
    return window_flush(window, &request.text, error);
}
