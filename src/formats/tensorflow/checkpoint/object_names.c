#include "formats/tensorflow/checkpoint/object_names.h"

#include "checkpoint.pb-c.h"
#include "formats/protobuf/message.h"
#include "formats/tensorflow/checkpoint/roles.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/meta_graph.h"
#include "tensor/strings.h"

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

/* Trouble with the SavedModel's objects counts only once a name is wanted from them. */
static struct span saved_name(struct wire saved_object, struct reader *asking)
{
    struct span name = SPAN("");
    if (wire_size(saved_object))
        name = wire_name(
            wire_find(wire_find(saved_object, SAVED_OBJECT_VARIABLE), SAVED_VARIABLE_NAME));
    const struct error *trouble = saved_object.reader->error;
    if (trouble && trouble->code)
        reader_require(asking, fail_with(asking->error, trouble));
    return name;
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
        if (!name.size)
            name = saved_name(saved_object, reader);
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
    struct region saved_objects =
        model->default_graph ? tf_graph_of(model->default_graph)->objects : (struct region){0};
    if (saved_objects.size) {
        saved.reader = reader_on(saved_objects.source, &saved_error);
        saved.nodes = wire_on(&saved.reader, saved_objects);
    }
    struct wire objects = wire_on(&reader, strings.string);
    for (struct wire object; wire_next_body(&objects, OBJECTS_NODE, &object);) {
        struct wire saved_object = {&saved.reader};
        wire_next_body(&saved.nodes, OBJECTS_NODE, &saved_object);
        name_attributes(graph->set, object, saved_object, labels, arena);
    }
    return !reader.failed;
}

static void forget_names(const struct tensor_set *set, struct tensor_label *labels)
{
    for (size_t i = 0; i < set->count; i++)
        labels[i].name = SPAN("");
}

bool label_checkpoint(const struct model *model, const struct tensor_set *set,
                      struct tensor_label *labels, struct arena *arena, struct error *error)
{
    const struct tensor *graph = tensor_find(set, SPAN(OBJECT_GRAPH_KEY));
    if (graph)
        forget_names(set, labels);
    bool is_named = !graph ||
                    (!graph->fault && (graph->dtype != DTYPE_STRING || graph->elements != 1)) ||
                    read_object_graph(model, graph, labels, arena, error);
    if (!is_named)
        forget_names(set, labels);
    return assign_roles(set, labels, error) && is_named;
}
