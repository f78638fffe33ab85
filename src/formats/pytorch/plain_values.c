#include "formats/pytorch/plain_values.h"

#include "base/real.h"
#include "formats/pytorch/numpy_values.h"
#include "formats/pytorch/walk.h"
#include "model/json.h"

#include <math.h>

#define BUDGET (16 * MIB) /* of memory, roughly */
#define VALUE_COST 128
#define MOST_ITEMS 10000
#define DEEPEST 32
#define CUT "..."

struct conversion {
    uint64_t cost;
    size_t depth;
    bool failed; /* for lack of memory */
};

/* NULL for a tensor, and for a container of nothing else. */
static json_t *convert(struct conversion *conversion, struct py_value *value);

static json_t *checked(struct conversion *conversion, json_t *json)
{
    conversion->failed |= !json;
    return json;
}

static json_t *text_json(struct conversion *conversion, struct span text)
{
    conversion->cost += text.size;
    return checked(conversion, json_name(text));
}

/* What follows a long list at the top, such as the epoch, is still wanted. */
static bool is_spent(const struct conversion *conversion)
{
    return conversion->cost > (conversion->depth > 1 ? BUDGET : 2 * BUDGET);
}

static json_t *convert_string(struct conversion *conversion, const struct py_value *value)
{
    if (!value->string.data)
        return text_json(conversion, SPAN(CUT));
    if (value->kind == PY_BYTES || value->kind == PY_LATIN1)
        return text_json(conversion, SPAN("(bytes)"));
    return text_json(conversion, (struct span){value->string.data, value->string.size});
}

static json_t *convert_list(struct conversion *conversion, const struct py_value *list)
{
    json_t *array = checked(conversion, json_array());
    bool has_values = !list->count;
    for (size_t i = 0; array && i < list->count; i++) {
        bool is_cut = i == MOST_ITEMS || is_spent(conversion);
        json_t *item = is_cut ? json_string(CUT) : convert(conversion, list->items[i]);
        has_values |= item && !is_cut;
        conversion->cost += sizeof(json_t *);
        conversion->failed |= json_array_append_new(array, item ? item : json_null()) != 0;
        if (is_cut)
            break;
    }
    if (has_values)
        return array;
    json_decref(array);
    return NULL;
}

static void add_member(struct conversion *conversion, json_t *object, struct span key,
                       json_t *value)
{
    json_auto_t *name = text_json(conversion, key);
    if (name)
        conversion->failed |= json_object_setn_new(object, json_string_value(name),
                                                   json_string_length(name), value) != 0;
    else
        json_decref(value);
}

static void add_entries(struct conversion *conversion, json_t *object, const struct py_value *dict)
{
    AUTO(buffer_free) struct buffer key = {0};
    for (size_t i = 0, added = 0; i < dict->count; i += 2) {
        if (added == MOST_ITEMS || is_spent(conversion)) {
            add_member(conversion, object, SPAN(CUT), json_string(CUT));
            break;
        }
        json_t *member = convert(conversion, dict->items[i + 1]);
        if (!member)
            continue;
        key.size = 0;
        py_print_key(&key, dict->items[i], i / 2);
        add_member(conversion, object, buffer_span(&key), member);
        added++;
    }
    conversion->failed |= key.failed;
}

static json_t *convert_dict(struct conversion *conversion, const struct py_value *dict)
{
    json_t *object = checked(conversion, json_object());
    if (object)
        add_entries(conversion, object, dict);
    if (json_object_size(object) || !dict->count)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *convert_object(struct conversion *conversion, struct py_value *value)
{
    const struct py_object *object = value->object;
    struct py_value scalar = {0};
    if (numpy_scalar(value, &scalar))
        return convert(conversion, &scalar);
    json_t *json = checked(conversion, json_object());
    if (!json)
        return NULL;
    add_member(conversion, json, SPAN("class"), text_json(conversion, py_class(value)));
    if (module_attributes(value) || is_script_class(py_class(value)))
        return json;
    const struct {
        const char *name;
        struct py_value *value;
    } parts[] = {{"arguments", py_length(object->arguments) ? object->arguments : NULL},
                 {"items", object->contents},
                 {"attributes", object->state}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        json_t *part = parts[i].value ? convert(conversion, parts[i].value) : NULL;
        if (part)
            add_member(conversion, json, span_of(parts[i].name), part);
    }
    return json;
}

static json_t *convert_container(struct conversion *conversion, struct py_value *value)
{
    conversion->depth++;
    json_t *json;
    if (value->is_open || conversion->depth > DEEPEST || is_spent(conversion)) {
        json = text_json(conversion, SPAN(CUT));
    } else {
        value->is_open = true;
        json = value->kind == PY_LIST   ? convert_list(conversion, value)
               : value->kind == PY_DICT ? convert_dict(conversion, value)
                                        : convert_object(conversion, value);
        value->is_open = false;
    }
    conversion->depth--;
    return json;
}

static json_t *convert(struct conversion *conversion, struct py_value *value)
{
    conversion->cost++;
    if (value->kind == PY_PERSISTENT || pickled_of(value).kind != PICKLED_OTHER)
        return NULL;
    conversion->cost += VALUE_COST;
    switch (value->kind) {
    case PY_NONE:
        return json_null();
    case PY_BOOL:
        return json_boolean(value->integer);
    case PY_INTEGER:
        return checked(conversion, json_integer(value->integer));
    case PY_REAL:
        return checked(conversion, isfinite(value->real)
                                       ? json_real(value->real)
                                       : json_string(double_shortest(value->real).text));
    case PY_LIST:
    case PY_DICT:
    case PY_OBJECT:
        return convert_container(conversion, value);
    default:
        return convert_string(conversion, value);
    }
}

bool add_plain_values(json_t *object, struct py_value *root, struct error *error)
{
    struct conversion conversion = {0};
    json_auto_t *json = convert(&conversion, root);
    if (json && (json_is_object(json) ? json_object_update(object, json)
                                      : json_object_set(object, "value", json)))
        return fail_memory(error);
    return !conversion.failed || fail_memory(error);
}
