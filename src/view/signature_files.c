/* The small files under signatures/KEY/. */
#include "base/escape.h"
#include "model/json.h"
#include "view/views.h"

static bool print_line(struct buffer *out, struct span text)
{
    escape(out, text, ESCAPE_TERMINAL);
    buffer_add_char(out, '\n');
    return true;
}

static bool render_method_name(const struct subject *subject, struct buffer *out,
                               struct error *error)
{
    return print_line(out, subject->signature->method_name);
}

static bool render_json(const struct subject *subject, struct buffer *out, struct error *error)
{
    return json_print(out, json_signature(subject->signature), error);
}

static bool render_name(const struct subject *subject, struct buffer *out, struct error *error)
{
    return print_line(out, subject->signature_tensor->name);
}

static bool render_dtype(const struct subject *subject, struct buffer *out, struct error *error)
{
    return print_line(out, span_of(dtype_name(subject->signature_tensor->dtype).text));
}

static bool render_shape(const struct subject *subject, struct buffer *out, struct error *error)
{
    shape_print(out, subject->signature_tensor->shape);
    return print_line(out, SPAN(""));
}

static bool has_components(const struct subject *subject)
{
    return subject->signature_tensor->has_components;
}

static bool render_components(const struct subject *subject, struct buffer *out,
                              struct error *error)
{
    for (size_t i = 0; i < subject->signature_tensor->component_count; i++)
        print_line(out, subject->signature_tensor->components[i]);
    return true;
}

const struct view method_name_view = {.render = render_method_name};
const struct view signature_json_view = {.render = render_json};
const struct view signature_name_view = {.render = render_name};
const struct view signature_dtype_view = {.render = render_dtype};
const struct view signature_shape_view = {.render = render_shape};
const struct view components_view = {.exists = has_components, .render = render_components};
