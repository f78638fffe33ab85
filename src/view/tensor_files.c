/* The small files in a tensor's directory, and value.raw. */
#include "view/views.h"

/* The one place that has the key exactly, whatever bytes it holds. */
static bool render_key(const struct subject *subject, struct buffer *out, struct error *error)
{
    buffer_add_span(out, subject->tensor->key);
    buffer_add_char(out, '\n');
    return true;
}

static bool render_dtype(const struct subject *subject, struct buffer *out, struct error *error)
{
    buffer_add_text(out, dtype_name(subject->tensor->dtype).text);
    buffer_add_char(out, '\n');
    return true;
}

static bool render_shape(const struct subject *subject, struct buffer *out, struct error *error)
{
    shape_print(out, subject->tensor->shape);
    buffer_add_char(out, '\n');
    return true;
}

static bool raw_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    return tensor_size(tensor_as_stored(subject->tensor), size, error);
}

static bool raw_read(const struct subject *subject, struct window window, struct error *error)
{
    return tensor_read(tensor_as_stored(subject->tensor), window.start, window.out,
                       window.end - window.start, error);
}

const struct view key_view = {.render = render_key};
const struct view dtype_view = {.render = render_dtype};
const struct view shape_view = {.render = render_shape};
const struct view raw_view = {.size = raw_size, .read = raw_read};
