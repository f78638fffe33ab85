#include "formats/pytorch/walk.h"

#include "base/limits.h"
#include "formats/pytorch/script_code.h"
#include "model/words.h"

#define MOST_ATTRIBUTES_SEARCHED 4096
#define BYTES_PER_STEP 64

struct walk {
    const struct tensor_sink *sink;
    struct buffer *roles;
    struct buffer key;
    bool has_key; /* an empty key is one too */
    enum role role;
    size_t depth;
    size_t found;
};

/* From a value to those in it. */
struct step {
    char separator;
    bool is_in_module;
};

#define INTO_CONTAINER ((struct step){'/'})

static void walk_free(struct walk *walk)
{
    buffer_free(&walk->key);
}

static bool visit(struct walk *walk, struct py_value *value, char separator);

static bool spend(struct walk *walk, uint64_t steps)
{
    const struct tensor_sink *sink = walk->sink;
    return pickles_spend(sink->pickles, steps, sink->list->set->path, sink->error);
}

/* What training loops keep beside the weights. Leaving a weight out is the worse mistake, so a word
 * that might name a layer counts only for a lone value. A name with a dot is a state dict's. */
static enum role role_below(struct span name, const struct py_value *child, enum role outer)
{
    static const char *const marks[] = {"random_state", "rng_state", "scheduler", NULL};
    if (outer != ROLE_WEIGHT || span_contains(name, "."))
        return outer;
    if (word_is(span_before(name, '_'), WORD_OPTIMIZER_PREFIX))
        return ROLE_OPTIMIZER;
    bool is_record =
        word_is(name, WORD_RECORDS) || (word_is(span_after_last(name, '_'), WORD_MEASURE) &&
                                        child->kind != PY_DICT && !module_attributes(child));
    for (const char *const *mark = marks; *mark; mark++)
        is_record |= span_contains(name, *mark);
    return is_record ? ROLE_OTHER : ROLE_WEIGHT;
}

/* The name may be NULL. */
static bool visit_child(struct walk *walk, struct step step, const struct py_value *name,
                        size_t position, struct py_value *child)
{
    if (child->kind < PY_LIST || child->is_closed)
        return spend(walk, 1);
    struct walk outer = *walk;
    if (walk->has_key)
        buffer_add_char(&walk->key, step.separator);
    if (name)
        py_print_key(&walk->key, name, position);
    else
        buffer_add_decimal(&walk->key, position);
    walk->has_key = true;
    if (!step.is_in_module)
        walk->role = role_below(py_text(name), child, walk->role);
    bool visited = spend(walk, 1 + (walk->key.size - outer.key.size) / BYTES_PER_STEP) &&
                   visit(walk, child, step.is_in_module ? '.' : '/');
    walk->key.size = outer.key.size;
    walk->has_key = outer.has_key;
    walk->role = outer.role;
    return visited;
}

static bool is_listed(const struct py_value *name, const struct py_value *list)
{
    for (size_t i = 0; i < py_length(list); i++)
        if (span_equal(py_text(name), py_text(list->items[i])))
            return true;
    return false;
}

static bool visit_entries(struct walk *walk, struct step step, const struct py_value *dict,
                          const struct py_value *left_out)
{
    for (size_t i = 0; py_is(dict, PY_DICT) && i < dict->count; i += 2)
        if (!spend(walk, py_length(left_out)) ||
            (!is_listed(dict->items[i], left_out) &&
             !visit_child(walk, step, dict->items[i], i / 2, dict->items[i + 1])))
            return false;
    return true;
}

static bool visit_dict(struct walk *walk, const struct py_value *dict)
{
    enum role outer = walk->role;
    if (py_lookup(dict, "param_groups") && py_lookup(dict, "state"))
        walk->role = ROLE_OPTIMIZER;
    bool visited = visit_entries(walk, INTO_CONTAINER, dict, NULL);
    walk->role = outer;
    return visited;
}

static bool visit_list(struct walk *walk, const struct py_value *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (!visit_child(walk, INTO_CONTAINER, NULL, i, list->items[i]))
            return false;
    return true;
}

/* torch.fx passes them as an argument. */
struct py_value *module_attributes(const struct py_value *value)
{
    struct py_value *attributes = py_state(value) ? py_state(value) : py_argument(value, 0);
    return py_is(attributes, PY_DICT) && attributes->count <= MOST_ATTRIBUTES_SEARCHED &&
                   py_lookup(attributes, "_parameters") && py_lookup(attributes, "_modules")
               ? attributes
               : NULL;
}

/* Quantized layers keep their weights in these, and not among their parameters. */
static bool visit_packed_weights(struct walk *walk, const struct py_value *attributes,
                                 struct step step)
{
    for (size_t i = 0; i < attributes->count; i += 2)
        if (span_is(py_class(attributes->items[i + 1]), "torch.ScriptObject") &&
            !visit_child(walk, step, attributes->items[i], i / 2, attributes->items[i + 1]))
            return false;
    return true;
}

static bool visit_module(struct walk *walk, const struct py_value *attributes, struct step step)
{
    const struct py_value *unsaved = py_lookup(attributes, "_non_persistent_buffers_set");
    return spend(walk, attributes->count) &&
           visit_entries(walk, step, py_lookup(attributes, "_parameters"), NULL) &&
           visit_entries(walk, step, py_lookup(attributes, "_buffers"), unsaved) &&
           visit_packed_weights(walk, attributes, step) &&
           visit_entries(walk, step, py_lookup(attributes, "_modules"), NULL);
}

/* Its parameters, buffers and modules are attributes like any other. An LSTM lists them again. */
static bool visit_script_module(struct walk *walk, const struct py_value *module, struct step step)
{
    const struct py_value *attributes = py_state(module);
    enum role outer = walk->role;
    for (size_t i = 0; i < attributes->count; i += 2) {
        const struct py_value *name = attributes->items[i];
        if (script_is_extra(walk->sink->extras, py_class(module), py_text(name)) &&
            !requires_gradient(attributes->items[i + 1]))
            walk->role = ROLE_OTHER;
        bool is_repeat = span_is(py_text(name), "_flat_weights");
        if (!spend(walk, 1 + (py_class(module).size + py_text(name).size) / BYTES_PER_STEP) ||
            (!is_repeat && !visit_child(walk, step, name, i / 2, attributes->items[i + 1])))
            return false;
        walk->role = outer;
    }
    return true;
}

/* EasyDict, Munch and their like are dicts that have every item as an attribute too. */
static bool repeats_items(const struct py_object *object)
{
    const struct py_value *state = object->state;
    const struct py_value *items = object->contents;
    return state && items && state->kind == PY_DICT && items->kind == PY_DICT && state->count &&
           state->count == items->count &&
           span_equal(py_text(state->items[0]), py_text(items->items[0]));
}

static bool visit_object(struct walk *walk, struct py_value *value, char separator)
{
    const struct py_object *object = value->object;
    struct step step = {separator, .is_in_module = true};
    if (module_attributes(value))
        return visit_module(walk, module_attributes(value), step);
    if (is_script_class(py_class(value)) && py_is(object->state, PY_DICT))
        return visit_script_module(walk, value, step);
    /* Trainers and configs point at one another, so there is no end of paths through them. A
     * named tuple has no state. */
    value->is_closed = object->state && !object->contents && !is_script_class(py_class(value));
    struct py_value *parts[] = {object->contents, repeats_items(object) ? NULL : object->state,
                                object->arguments};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i] && !visit(walk, parts[i], '/'))
            return false;
    return true;
}

/* Made dense, a graph's adjacency matrix would take terabytes. So its parts are listed. */
static bool visit_sparse(struct walk *walk, const struct py_value *arguments)
{
    static const char *const names[][3] = {{"indices", "values"},
                                           {"crow_indices", "col_indices", "values"},
                                           {"ccol_indices", "row_indices", "values"}};
    const struct py_value *parts = py_item(arguments, 1);
    struct span layout = py_text(py_argument(py_item(arguments, 0), 0));
    size_t row = py_is(py_item(parts, 2), PY_LIST) ? 0 : 1 + span_ends_with(layout, "sc");
    for (size_t i = 0; i < MIN(py_length(parts), COUNT_OF(*names)) && names[row][i]; i++) {
        struct py_value name = {PY_TEXT, .string = {names[row][i], strlen(names[row][i])}};
        if (!visit_child(walk, INTO_CONTAINER, &name, i, parts->items[i]))
            return false;
    }
    return true;
}

static bool add_tensor(struct walk *walk, struct pickled pickled)
{
    struct error *error = walk->sink->error;
    struct span key = walk->has_key ? buffer_span(&walk->key) : SPAN("array");
    const struct tensor *tensor =
        buffer_ok(&walk->key, error) ? pickled_add(walk->sink, key, pickled) : NULL;
    if (tensor && walk->role != ROLE_WEIGHT)
        BUFFER_PUSH(walk->roles, ((struct keyed_role){tensor->key, walk->role, tensor->elements}));
    walk->found++;
    return tensor && buffer_ok(walk->roles, error);
}

static bool visit_inside(struct walk *walk, struct pickled pickled, char separator)
{
    if (pickled.kind == PICKLED_SPARSE)
        return visit_sparse(walk, pickled.arguments);
    if (pickled.kind != PICKLED_OTHER)
        return add_tensor(walk, pickled);
    if (pickled.value->kind == PY_DICT)
        return visit_dict(walk, pickled.value);
    if (pickled.value->kind == PY_LIST)
        return visit_list(walk, pickled.value);
    return pickled.value->kind != PY_OBJECT || visit_object(walk, pickled.value, separator);
}

/* If it is a module, its names follow that separator: a dot if another module holds it. */
static bool visit(struct walk *walk, struct py_value *value, char separator)
{
    if (value->is_open || value->is_closed)
        return true;
    if (walk->depth == LIMIT_PICKLE_DEPTH)
        return fail_over_limit(walk->sink->error, walk->sink->list->set->path, LIMIT_PICKLE_DEPTH,
                               "levels of Python values within one another");
    size_t found = walk->found;
    value->is_open = true;
    walk->depth++;
    bool visited = visit_inside(walk, pickled_of(value), separator);
    walk->depth--;
    value->is_open = false;
    value->is_closed |= walk->found == found;
    return visited;
}

bool walk_value(const struct tensor_sink *sink, struct span scope, struct buffer *roles)
{
    AUTO(walk_free) struct walk walk = {.sink = sink, .roles = roles, .has_key = scope.size > 0};
    buffer_add_span(&walk.key, scope);
    return visit(&walk, sink->saved->root, '/');
}

bool walk_for_roles(const struct saved_value *saved, struct pickles *pickles, const char *path,
                    struct buffer *roles, struct array_counts *counts, struct error *error)
{
    struct tensor_set set = {.path = path};
    AUTO(tensor_list_free) struct tensor_list list = {.set = &set, .arena = &pickles->arena};
    AUTO(problems_free) struct problems notes = {0};
    struct buffer no_extras = {0};
    struct tensor_sink sink = {.list = &list,
                               .saved = saved,
                               .pickles = pickles,
                               .error = error,
                               .notes = &notes,
                               .extras = &no_extras};
    if (!walk_value(&sink, SPAN(""), roles))
        return false;
    *counts = (struct array_counts){.all = BUFFER_COUNT(&list.tensors, struct tensor)};
    const struct tensor *tensors = BUFFER_ITEMS(&list.tensors, struct tensor);
    for (size_t i = 0; tensors && i < counts->all; i++)
        counts->weights += tensors[i].elements > 1 && tensor_dtype(&tensors[i])->kind == KIND_FLOAT;
    return true;
}

bool walk_constants(const struct tensor_sink *sink, struct buffer *roles)
{
    AUTO(walk_free) struct walk walk = {sink, roles, .has_key = true, .role = ROLE_OTHER};
    for (size_t i = 0; i < py_length(sink->saved->root); i++) {
        walk.key.size = 0;
        buffer_printf(&walk.key, "CONSTANTS.c%zu", i);
        if (!visit(&walk, sink->saved->root->items[i], '/'))
            return false;
    }
    return true;
}

void label_as_walked(const struct buffer *roles, const struct tensor_set *set,
                     struct tensor_label *labels)
{
    for (size_t i = 0; i < BUFFER_COUNT(roles, struct keyed_role); i++) {
        struct keyed_role keyed = BUFFER_ITEMS(roles, struct keyed_role)[i];
        const struct tensor *tensor = tensor_find(set, keyed.key);
        if (tensor)
            labels[tensor_number(tensor)].role = keyed.role;
    }
}
