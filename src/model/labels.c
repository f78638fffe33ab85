#include "model/labels.h"

#include "checkpoint.pb-c.h"
#include "format/fields.h"
#include "format/message.h"
#include "model/roles.h"
#include "model/strings.h"
#include "model/tensor_list.h"

/* The SavedModel's objects have the same numbers as the checkpoint's, and sometimes better names.
 */
struct saved_objects {
    struct reader reader;
    struct wire nodes;
};

static void saved_objects_free(struct saved_objects *objects)
{
    reader_free(&objects->reader);
}

static void name_attributes(const struct tensor_set *set, struct wire object,
                            struct wire saved_object, struct tensor_label *labels,
                            struct arena *arena)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct reader *reader = object.reader;
    for (struct wire message; wire_next_body(&object, OBJECT_ATTRIBUTE, &message);
         arena_reset(&scratch)) {
        const Tf__SerializedTensor *attribute =
            message_unpack_flat(message, &tf__serialized_tensor__descriptor, &scratch);
        const struct tensor *tensor =
            attribute ? tensor_find(set, span_of_bytes(attribute->checkpoint_key)) : NULL;
        if (!tensor || !span_is(span_of_bytes(attribute->name), "VARIABLE_VALUE"))
            continue;
        struct span name = span_of_bytes(attribute->full_name);
        if (!name.size && wire_size(saved_object))
            name = wire_name(
                wire_find(wire_find(saved_object, SAVED_OBJECT_VARIABLE), SAVED_VARIABLE_NAME));
        if (reader_require(reader, arena_keep(arena, &name, reader->error)))
            labels[tensor_number(tensor)].name = name;
        return; /* an object is one variable at most */
    }
}

static bool read_object_graph(const struct model *model, const struct tensor *graph,
                              struct tensor_label *labels, struct arena *arena, struct error *error)
{
    AUTO(string_reader_free) struct string_reader strings = {.tensor = graph};
    if (!string_seek(&strings, 0, error))
        return false;
    AUTO(reader_free) struct reader reader = reader_on(strings.string.source, error);
    AUTO(saved_objects_free) struct saved_objects saved = {.reader = {.failed = true}};
    struct error saved_error = {0};
    if (model->default_graph && model->default_graph->objects.size) {
        saved.reader = reader_on(model->default_graph->objects.source, &saved_error);
        saved.nodes = wire_on(&saved.reader, model->default_graph->objects);
    }
    struct wire objects = wire_on(&reader, strings.string);
    for (struct wire object; wire_next_body(&objects, OBJECTS_NODE, &object);) {
        struct wire saved_object = {&saved.reader};
        wire_next_body(&saved.nodes, OBJECTS_NODE, &saved_object);
        name_attributes(graph->set, object, saved_object, labels, arena);
    }
    return !reader.failed && (error_is_permanent(&saved_error) || fail_with(error, &saved_error));
}

/* Names are held to the limits of keys. One beyond them counts as missing. */
static void drop_excessive_names(const struct tensor_set *set, struct tensor_label *labels)
{
    struct name_budget budget = {0};
    struct error ignored;
    struct source source = source_in_memory(SPAN(""), "");
    for (size_t i = 0; i < set->count; i++) {
        struct reader reader = reader_on(&source, &ignored);
        if (!name_budget_spend(&budget, labels[i].name, &reader))
            labels[i].name = SPAN("");
    }
}

static void *build_labels(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    const struct tensor_set *set = model_tensors(model, error);
    struct tensor_label *labels =
        set ? ARENA_NEW(arena, struct tensor_label, set->count, error) : NULL;
    if (!labels)
        return NULL;
    const struct tensor *graph = model->is_frozen ? NULL : tensor_find(set, SPAN(OBJECT_GRAPH_KEY));
    for (size_t i = 0; i < set->count; i++)
        labels[i].name = graph ? SPAN("") : set->tensors[i].key;
    /* Without its object graph a checkpoint has no names, but everything else. */
    if (graph && graph->dtype == DTYPE_STRING && graph->elements == 1) {
        if (!read_object_graph(model, graph, labels, arena, error) && !error_is_permanent(error))
            return NULL;
        drop_excessive_names(set, labels);
    }
    return model->is_frozen || assign_roles(set, labels, error) ? labels : NULL;
}

const struct tensor_label *model_labels(const struct model *model, struct error *error)
{
    return memo_get(model->memo, build_labels, model, error);
}

static struct named_item supply_item(const void *items, size_t n)
{
    return ((const struct named_item *)items)[n];
}

static int item_order(const void *a, const void *b)
{
    const struct named_item *first = a;
    const struct named_item *second = b;
    int order = span_compare(first->name, second->name);
    return order ? order : ORDER(first->item, second->item);
}

static void *build_by_name(const void *subject, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct tensor_label *labels = model_labels(subject, error);
    const struct tensor_set *set = labels ? model_tensors(subject, error) : NULL;
    const struct tensor_paths *paths = set ? tensor_paths(set, error) : NULL;
    struct named_item *items =
        paths ? ARENA_NEW(&scratch, struct named_item, set->count, error) : NULL;
    if (!items)
        return NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < set->count; i++)
        if (labels[i].role != ROLE_COPY)
            items[count++] = (struct named_item){labels[i].name, NAME_CHECKPOINT, .item = i};
    sort_items(items, count, sizeof *items, item_order);

    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && span_equal(items[past].name, items[first].name))
            past++;
        if (past - first == 1 && items[first].name.size)
            continue;
        for (size_t i = first; i < past; i++)
            items[i] = (struct named_item){path_of_tensor(paths, &set->tensors[items[i].item]),
                                           NAME_VERBATIM, .item = items[i].item};
    }
    sort_items(items, count, sizeof *items, item_order);
    struct name_source source = {supply_item, items, count, .rules = tensor_name_rules};
    return name_index_build(&source, arena, error);
}

const struct name_index *by_name_index(const struct model *model, struct error *error)
{
    return memo_get(model->memo, build_by_name, model, error);
}

static void *build_by_name_paths(const void *model, struct arena *arena, struct error *error)
{
    const struct name_index *index = by_name_index(model, error);
    const struct tensor_set *set = index ? model_tensors(model, error) : NULL;
    return set ? tensor_paths_from(set, index, arena, error) : NULL;
}

const struct tensor_paths *by_name_paths(const struct model *model, struct error *error)
{
    return memo_get(model->memo, build_by_name_paths, model, error);
}

const char *role_name(enum role role)
{
    return (const char *[]){"weight", "optimizer", "copy", "other"}[role];
}
