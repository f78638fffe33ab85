#include "formats/tensorflow/meaning/resource_names.h"

#include "formats/tensorflow/checkpoint/roles.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/constants.h"
#include "formats/tensorflow/graph/meta_graph.h"
#include "formats/tensorflow/meaning/literal.h"
#include "formats/tensorflow/meaning/loading.h"

/* What a graph says of its resources, beside the names of their nodes. */
struct known_names {
    const struct span *of_variables; /* as the program gave them; sorted, with repeats */
    size_t variable_count;
    struct resources restored;
    struct span *keys;          /* in the checkpoint, by restored resource; or empty */
    struct span *variable_keys; /* those of the variables among them, sorted */
    size_t variable_key_count;
    bool has_copies; /* as a Keras 3 export has, of each variable and under the same name */
};

static bool list_variable_names(struct known_names *known, struct wire objects, struct arena *arena)
{
    AUTO(buffer_free) struct buffer names = {0};
    struct reader *reader = objects.reader;
    for (struct wire object; wire_next_body(&objects, OBJECTS_NODE, &object);) {
        struct span name = wire_keep_name(
            wire_find(wire_find(object, SAVED_OBJECT_VARIABLE), SAVED_VARIABLE_NAME), arena);
        if (name.size)
            BUFFER_PUSH(&names, name);
    }
    known->variable_count = BUFFER_COUNT(&names, struct span);
    sort_items(names.data, known->variable_count, sizeof(struct span), span_order);
    if (reader->failed)
        return false;
    known->of_variables = arena_adopt(arena, &names, reader->error);
    return known->of_variables;
}

/* "dense/kernel/.ATTRIBUTES/VARIABLE_VALUE" is at "dense/kernel". */
static struct span path_of_key(struct span key)
{
    static const char mark[] = "/.ATTRIBUTES/";
    const char *end = memmem(key.data, key.size, mark, sizeof mark - 1);
    return end ? span_head(key, (size_t)(end - key.data)) : key;
}

static bool find_keys(struct known_names *known, const struct trace *trace, struct reader *reader,
                      struct arena *arena)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error *error = reader->error;
    struct literal **keys = ARENA_NEW(&scratch, struct literal *, trace->count, error);
    if (!keys || !resources_of(&known->restored, trace, arena, error))
        return false;
    known->keys = ARENA_NEW(arena, struct span, known->restored.count, error);
    if (!known->keys)
        return false;
    for (size_t i = 0; i < trace->count && !reader->failed; i++) {
        const struct step *step = &trace->steps[i];
        const struct step *second = step_input(trace, step, 1);
        if (span_among(step_op(step), WORDS("Restore", "RestoreSlice", "RestoreV2")) &&
            second->kind == STEP_CONSTANT) {
            keys[i] = ARENA_NEW(&scratch, struct literal, 1, error);
            if (!keys[i])
                return false;
            if (!literal_open(keys[i], constant_value(second->vertex->node, reader), &scratch))
                keys[i] = NULL;
        }
        if (step->input_count < 2 || !keys[step->inputs[1].step])
            continue;
        const struct resource *filled = known->restored.of_step[step->inputs[0].step];
        struct span key = wire_keep_name(
            literal_string(keys[step->inputs[1].step], step->inputs[1].index, reader), arena);
        known->has_copies |= span_starts_with(key, COPIES_FOLDER);
        if (filled)
            known->keys[filled - known->restored.items] = key;
    }
    return !reader->failed;
}

static bool list_variable_keys(struct known_names *known, struct arena *arena, struct error *error)
{
    known->variable_keys = ARENA_NEW(arena, struct span, known->restored.count, error);
    for (size_t i = 0; known->variable_keys && i < known->restored.count; i++)
        if (known->restored.items[i].step->kind == STEP_VARIABLE && known->keys[i].size)
            known->variable_keys[known->variable_key_count++] = known->keys[i];
    sort_items(known->variable_keys, known->variable_key_count, sizeof(struct span), span_order);
    return known->variable_keys;
}

static void *build_known_names(const void *subject, struct arena *arena, struct error *error)
{
    const struct tf_graph *graph = tf_graph_of(subject);
    AUTO(reader_free) struct reader reader = reader_on(graph->graph.source, error);
    const struct trace *restore = restore_trace(subject, error);
    struct known_names *known = restore ? ARENA_NEW(arena, struct known_names, 1, error) : NULL;
    if (!known || !list_variable_names(known, wire_on(&reader, graph->objects), arena))
        return NULL;
    return find_keys(known, restore, &reader, arena) && list_variable_keys(known, arena, error)
               ? known
               : NULL;
}

static struct span checkpoint_path(const struct known_names *known, const struct resource *resource)
{
    const struct resource *restored = resources_find(&known->restored, resource);
    struct span key = restored ? known->keys[restored - known->restored.items] : SPAN("");
    return key.size ? path_of_key(key) : SPAN("");
}

static bool occurs_more_than(size_t times, struct span name, const struct span *sorted,
                             size_t count)
{
    size_t next = span_lower_bound(name, sorted, count, sizeof *sorted) + times;
    return next < count && span_equal(sorted[next], name);
}

/* Where variables share a name, the graph numbers them. A copy needs no telling apart; any other
 * goes by its place in the checkpoint, unless that too may change with each export. */
static struct span name_variable(const struct known_names *known, const struct resource *variable)
{
    const struct span *given = known->of_variables;
    struct span name = variable->name;
    if (!occurs_more_than(0, name, given, known->variable_count))
        name = span_without_counter(name);
    if (!occurs_more_than(0, name, given, known->variable_count))
        return variable->name;
    struct span path = checkpoint_path(known, variable);
    if (!path.size || !occurs_more_than(1 + known->has_copies, name, given, known->variable_count))
        return name;
    return known->has_copies ? variable->name : path;
}

const struct span *name_resources(const struct meta_graph *graph, const struct resources *resources,
                                  struct arena *arena, struct error *error)
{
    const struct known_names *known = memo_get(graph->memo, build_known_names, graph, error);
    struct span *names = ARENA_NEW(arena, struct span, resources->count, error);
    struct span *sorted = ARENA_NEW(arena, struct span, resources->count, error);
    if (!known || !names || !sorted)
        return NULL;
    for (size_t i = 0; i < resources->count; i++) {
        const struct resource *resource = &resources->items[i];
        names[i] = sorted[i] = resource->step->kind == STEP_VARIABLE
                                   ? name_variable(known, resource)
                                   : checkpoint_path(known, resource);
    }
    sort_items(sorted, resources->count, sizeof *sorted, span_order);
    for (size_t i = 0; i < resources->count; i++)
        if (names[i].size && occurs_more_than(1, names[i], sorted, resources->count))
            names[i] = resources->items[i].name;
    return names;
}

bool restored_key(const struct meta_graph *graph, struct span variable, struct span *key,
                  struct error *error)
{
    const struct known_names *known = memo_get(graph->memo, build_known_names, graph, error);
    if (!known)
        return false;
    struct resource wanted = {.name = variable, .step = &(struct step){.kind = STEP_VARIABLE}};
    const struct resource *restored = resources_find(&known->restored, &wanted);
    if (restored)
        *key = known->keys[restored - known->restored.items];
    return true;
}

bool restores_variable(const struct meta_graph *graph, const struct tensor *tensor)
{
    struct error ignored;
    const struct known_names *known = memo_get(graph->memo, build_known_names, graph, &ignored);
    return known && span_search(tensor->key, known->variable_keys, known->variable_key_count,
                                sizeof(struct span));
}
