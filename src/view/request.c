/* request.json: a body for TF Serving's REST predict call, with zeros in the right shapes. An input
 * can have millions of elements, so they are produced on demand. */
#include "base/escape.h"
#include "base/limits.h"
#include "view/json.h"
#include "view/views.h"

struct filler {
    struct span element;
    struct shape shape;
    uint64_t sizes[LIMIT_RANK + 1]; /* of the text of a value that lacks the first n axes */
};

static struct span element_for(const struct signature_tensor *input)
{
    switch (dtype_of(input->dtype)->kind) {
    case KIND_STRING: /* Serving takes such a name to mean binary data */
        return span_ends_with(input->key, "_bytes") ? SPAN("{\"b64\":\"\"}") : SPAN("\"\"");
    case KIND_BOOL:
        return SPAN("false");
    case KIND_SIGNED:
    case KIND_UNSIGNED:
        return SPAN("0");
    default:
        return SPAN("0.0");
    }
}

static uint64_t length_of(const struct filler *filler, int axis)
{
    return filler->shape.dims[axis] < 0 ? 1 : (uint64_t)filler->shape.dims[axis];
}

/* An unknown axis gets one element. An unknown rank gets one axis, as a batch would have. */
static bool filler_start(struct filler *filler, const struct signature_tensor *input)
{
    static const int64_t one_axis[] = {-1};
    filler->element = element_for(input);
    filler->shape = input->shape.rank == RANK_UNKNOWN ? (struct shape){one_axis, 1} : input->shape;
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

static bool put_request(const struct signature *signature, struct window *window,
                        struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    buffer_add_text(&text, "{\n  \"signature_name\": ");
    json_print_name(&text, signature->key);
    buffer_add_text(&text, ",\n  \"inputs\": {");
    for (size_t i = 0; i < signature->sides[SIDE_INPUTS].count; i++) {
        const struct signature_tensor *input = &signature->sides[SIDE_INPUTS].tensors[i];
        struct filler filler;
        if (!filler_start(&filler, input))
            return fail(
                error, ERROR_LIMIT,
                "input %s of signature %s would take over 1 TiB of JSON; see signature.json",
                show(input->key).text, show(signature->key).text);
        buffer_add_text(&text, i ? ",\n    " : "\n    ");
        json_print_name(&text, input->key);
        buffer_add_text(&text, ": ");
        if (!window_flush(window, &text, error))
            return false;
        put_value(&filler, 0, window);
    }
    buffer_add_text(&text, "\n  }\n}\n");
    return window_flush(window, &text, error);
}

static bool request_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    struct window nothing = {0};
    bool measured = put_request(subject->signature, &nothing, error);
    *size = nothing.position;
    return measured;
}

static bool request_read(const struct subject *subject, struct window window, struct error *error)
{
    return put_request(subject->signature, &window, error);
}

const struct view request_view = {.size = request_size, .read = request_read};
