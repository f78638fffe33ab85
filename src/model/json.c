#include "model/json.h"

#include "base/escape.h"

#include "tensor/dtype.h"
#include <math.h>

#include <unistr.h>

json_t *json_name(struct span name)
{
    if (!name.size || !u8_check((const uint8_t *)name.data, name.size))
        return json_stringn(name.size ? name.data : "", name.size);
    AUTO(buffer_free) struct buffer text = {0};
    escape(&text, name, ESCAPE_FIELD);
    return text.failed ? NULL : json_stringn(text.data, text.size);
}

json_t *json_with_member(json_t *object, struct span key, json_t *value)
{
    json_t *name = json_name(key);
    bool added =
        json_object_setn_new(object, json_string_value(name), json_string_length(name), value) == 0;
    json_decref(name);
    if (!added)
        json_decref(object);
    return added ? object : NULL;
}

json_t *json_with_item(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_shape(struct shape shape)
{
    json_t *dims = shape.rank == RANK_UNKNOWN ? json_null() : json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        dims = json_with_item(dims, json_integer(shape.dims[axis]));
    return dims;
}

static json_t *json_tensor(const struct signature_tensor *tensor)
{
    json_t *object = json_pack("{so ss so}", "name", json_name(tensor->name), "dtype",
                               dtype_name(tensor->dtype).text, "shape", json_shape(tensor->shape));
    if (!tensor->has_components)
        return object;
    json_t *components = json_array();
    for (size_t i = 0; i < tensor->component_count; i++)
        components = json_with_item(components, json_name(tensor->components[i]));
    return json_with_member(object, SPAN("components"), components);
}

static json_t *json_side(const struct signature *signature, enum side side)
{
    json_t *object = json_object();
    for (size_t i = 0; i < signature->sides[side].count; i++) {
        const struct signature_tensor *tensor = &signature->sides[side].tensors[i];
        object = json_with_member(object, tensor->key, json_tensor(tensor));
    }
    return object;
}

json_t *json_signature(const struct signature *signature)
{
    return json_pack("{so so so so}", "key", json_name(signature->key), "method_name",
                     json_name(signature->method_name), "inputs", json_side(signature, SIDE_INPUTS),
                     "outputs", json_side(signature, SIDE_OUTPUTS));
}

json_t *json_facts(const struct fact *facts, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        object = json_with_member(object, span_of(facts[i].label), json_name(facts[i].value));
    return object;
}

static json_t *json_name_or_null(const char *text)
{
    return text ? json_name(span_of(text)) : json_null();
}

json_t *json_problems(const struct problems *problems)
{
    json_t *array = json_array();
    for (size_t i = 0; i < problems_count(problems); i++) {
        const struct problem *problem = problem_at(problems, i);
        array = json_with_item(array, json_pack("{ss ss so so so}", "severity",
                                                severity_name(problem->severity), "code",
                                                problem_code_name(problem->code), "file",
                                                json_name_or_null(problem->file), "tensor",
                                                json_name_or_null(problem->tensor), "message",
                                                json_name_or_null(problem->message)));
    }
    return array;
}

static int add_to_buffer(const char *text, size_t size, void *out)
{
    buffer_add(out, text, size);
    return 0;
}

/* In ASCII, so that no name can carry a control character to a terminal. */
static void dump(struct buffer *out, json_t *value, size_t flags)
{
    out->failed |= json_dump_callback(value, add_to_buffer, out, flags | JSON_ENSURE_ASCII) != 0;
    json_decref(value);
}

bool json_print(struct buffer *out, json_t *value, struct error *error)
{
    dump(out, value, JSON_INDENT(2));
    buffer_add_char(out, '\n');
    return buffer_ok(out, error);
}

void json_print_name(struct buffer *out, struct span name)
{
    dump(out, json_name(name), JSON_ENCODE_ANY);
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *keep_json(json_t *value, struct arena *arena, struct error *error)
{
    return (value || fail_memory(error)) && arena_defer(arena, release_json, value, error) ? value
                                                                                           : NULL;
}

json_t *json_figure(bool is_known, double figure)
{
    return is_known && isfinite(figure) ? json_real(figure) : json_null();
}

json_t *json_count(bool is_known, uint64_t count)
{
    return is_known ? json_integer((json_int_t)count) : json_null();
}
