#include "formats/pytorch/python.h"

#include "base/limits.h"
#include "base/real.h"

#include <inttypes.h>

#define LONGEST_TUPLE_KEY 16

size_t py_length(const struct py_value *list)
{
    return py_is(list, PY_LIST) ? list->count : 0;
}

struct py_value *py_item(const struct py_value *list, size_t index)
{
    return index < py_length(list) ? list->items[index] : NULL;
}

struct py_value *py_lookup(const struct py_value *dict, const char *key)
{
    for (size_t end = py_is(dict, PY_DICT) ? dict->count : 0; end; end -= 2)
        if (span_is(py_text(dict->items[end - 2]), key))
            return dict->items[end - 1];
    return NULL;
}

static struct span string_of(const struct py_value *value, enum py_kind kind)
{
    bool is_loaded = py_is(value, kind) && value->string.data;
    return is_loaded ? (struct span){value->string.data, value->string.size} : SPAN("");
}

struct span py_text(const struct py_value *text)
{
    return string_of(text, PY_TEXT);
}

struct span py_global(const struct py_value *global)
{
    return string_of(global, PY_GLOBAL);
}

bool py_size(const struct py_value *integer, uint64_t *size)
{
    bool is_size = py_is(integer, PY_INTEGER) && integer->integer >= 0;
    *size = is_size ? (uint64_t)integer->integer : 0;
    return is_size;
}

bool py_sizes(const struct py_value *list, int64_t *sizes, int *count)
{
    if (!py_is(list, PY_LIST) || list->count > LIMIT_RANK)
        return false;
    for (size_t i = 0; i < list->count; i++)
        if (!py_size(list->items[i], (uint64_t *)&sizes[i]))
            return false;
    *count = (int)list->count;
    return true;
}

struct span py_class(const struct py_value *object)
{
    const struct py_value *callable = py_is(object, PY_OBJECT) ? object->object->callable : NULL;
    if (!py_is(callable, PY_PERSISTENT))
        return py_global(callable);
    /* The older layouts refer to a module's class by a tuple: (..., CLASS, FILE, CODE). */
    return py_global(py_item(callable->id, py_length(callable->id) - 3));
}

struct py_value *py_argument(const struct py_value *object, size_t index)
{
    return py_is(object, PY_OBJECT) ? py_item(object->object->arguments, index) : NULL;
}

struct py_value *py_state(const struct py_value *object)
{
    return py_is(object, PY_OBJECT) ? object->object->state : NULL;
}

struct py_value *py_contents(struct py_value *value)
{
    if (py_is(value, PY_OBJECT))
        return value->object->contents;
    return py_is(value, PY_LIST) || py_is(value, PY_DICT) ? value : NULL;
}

static bool print_scalar(struct buffer *out, const struct py_value *value, const char *quote)
{
    if (value->kind == PY_NONE)
        buffer_add_text(out, "None");
    else if (value->kind == PY_BOOL)
        buffer_add_text(out, value->integer ? "True" : "False");
    else if (value->kind == PY_INTEGER)
        buffer_printf(out, "%" PRId64, value->integer);
    else if (value->kind == PY_REAL)
        buffer_add_text(out, double_shortest(value->real).text);
    else if (value->kind < PY_LIST && value->string.data) {
        buffer_add_text(out, quote);
        buffer_add(out, value->string.data, value->string.size);
        buffer_add_text(out, quote);
    } else {
        return false;
    }
    return true;
}

static bool print_tuple(struct buffer *out, const struct py_value *tuple)
{
    if (tuple->kind != PY_LIST || tuple->count > LONGEST_TUPLE_KEY)
        return false;
    buffer_add_char(out, '(');
    for (size_t i = 0; i < tuple->count; i++) {
        buffer_add_text(out, i ? ", " : "");
        if (!print_scalar(out, tuple->items[i], "'"))
            return false;
    }
    buffer_add_text(out, tuple->count == 1 ? ",)" : ")");
    return true;
}

void py_print_key(struct buffer *out, const struct py_value *key, size_t position)
{
    size_t start = out->size;
    if (print_scalar(out, key, "") || print_tuple(out, key))
        return;
    out->size = start;
    buffer_add_decimal(out, position);
}

struct py_value *py_new(struct py_value content, struct arena *arena, struct error *error)
{
    struct py_value *value = ARENA_NEW(arena, struct py_value, 1, error);
    if (value)
        *value = content;
    return value;
}

struct py_value *py_new_object(struct py_value *callable, struct py_value *arguments,
                               struct arena *arena, struct error *error)
{
    struct py_object *object = ARENA_NEW(arena, struct py_object, 1, error);
    if (!object)
        return NULL;
    *object = (struct py_object){callable, arguments};
    return py_new((struct py_value){PY_OBJECT, .object = object}, arena, error);
}

bool py_append(struct py_value *container, struct py_value *const *items, size_t count,
               struct arena *arena, struct error *error)
{
    if (count > container->capacity - container->count) {
        size_t capacity = MAX(container->count + count, 2 * container->capacity);
        struct py_value **grown = ARENA_NEW(arena, struct py_value *, capacity, error);
        if (!grown)
            return false;
        for (size_t i = 0; i < container->count; i++)
            grown[i] = container->items[i];
        container->items = grown;
        container->capacity = capacity;
    }
    for (size_t i = 0; i < count; i++)
        container->items[container->count++] = items[i];
    return true;
}

/* Python 2 passes an OrderedDict its items as a list of pairs. */
static bool become_dict(struct py_value *value, const struct py_value *pairs, struct arena *arena,
                        struct error *error)
{
    *value = (struct py_value){.kind = PY_DICT};
    for (size_t i = 0; py_length(py_item(pairs, i)) == 2; i++)
        if (!py_append(value, pairs->items[i]->items, 2, arena, error))
            return false;
    return true;
}

static const char *const list_makers[] = {
    "builtins.set",
    "builtins.frozenset",
    "torch.Size",
    "torch.jit._pickle.build_boollist",
    "torch.jit._pickle.build_doublelist",
    "torch.jit._pickle.build_intlist",
    "torch.jit._pickle.build_tensorlist",
    "torch.jit._pickle.restore_type_tag", /* or a dict */
    NULL,
};

bool py_simplify(struct py_value *object, struct arena *arena, struct error *error)
{
    struct span name = py_class(object);
    struct py_value *first = py_argument(object, 0);
    if (span_is(name, "collections.OrderedDict"))
        return become_dict(object, first, arena, error);
    if (span_among(name, list_makers) && (py_is(first, PY_LIST) || py_is(first, PY_DICT))) {
        *object = (struct py_value){.kind = first->kind};
        return py_append(object, first->items, first->count, arena, error);
    }
    if (span_is(name, "_codecs.encode") && py_is(first, PY_TEXT) &&
        span_is(py_text(py_argument(object, 1)), "latin1")) {
        *object = (struct py_value){.kind = PY_LATIN1, .string = first->string};
    } else if (span_is(name, "builtins.bytes") && !first) {
        *object = (struct py_value){.kind = PY_BYTES, .string.data = ""};
    } else if (span_is(name, "copyreg._reconstructor") && first) {
        *object->object = (struct py_object){.callable = first};
    }
    return true;
}
