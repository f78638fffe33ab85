/* TensorFlow restores an object-based checkpoint by following the same named edges in the graph and
 * in the program, and its assertions fail for a variable on either side that finds no partner. So:
 *
 * - A weight that is left out loses its object, and the assertions say that it was not restored.
 * - Other state, such as save_counter, a seed or an optimizer's, keeps an object without a value.
 *   A program that has that variable finds its partner, and one that lacks it misses nothing.
 * - Early releases want a partner even for such an empty object. Their graphs, which lack the field
 *   has_checkpoint_values, lose the optimizer whole.
 *
 * Keys and edges never change. Renaming changes the variable's own name. */
#include "formats/tensorflow/checkpoint/write_objects.h"

#include "base/escape.h"
#include "formats/protobuf/wire_writer.h"
#include "formats/tensorflow/checkpoint/roles.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/piece_storage.h"
#include "tensor/plain.h"
#include "tensor/strings.h"

#define REMOVED UINT32_MAX

/* Fields of a checkpoint's object, and of the messages in it, that only a writer looks at. */
enum {
    TRACKABLE_CHILD = 1,
    TRACKABLE_SLOT = 3,
    TRACKABLE_SAVER = 4,
    TRACKABLE_HAS_VALUES = 5,
    CHILD_OBJECT = 1,
    SERIALIZED_FULL_NAME = 2,
    SERIALIZED_KEY = 3,
    SLOT_VARIABLE = 1,
    SLOT_OBJECT = 3,
    WRAPPED_VALUE = 1,
};

enum mark {
    HAS_VALUE = 1,   /* a tensor of its own is written */
    IS_EMPTIED = 2,  /* it stays, although its value is left out */
    KEEPS = 4,       /* it, or something below it, is one of those two */
    LOSES = 8,       /* it, or something below it, goes with its value */
    IS_REACHED = 16, /* from the root, without passing through what goes */
};

struct object {
    struct wire message;
    uint32_t new_id;
    unsigned marks;
};

struct edge {
    uint32_t from;
    uint32_t to;
};

struct rewrite {
    const struct model_edit *edit;
    struct reader reader;
    struct buffer objects;
    struct buffer edges;
    struct buffer out;
    bool is_early;
};

static void rewrite_free(struct rewrite *rewrite)
{
    reader_free(&rewrite->reader);
    buffer_free(&rewrite->objects);
    buffer_free(&rewrite->edges);
    buffer_free(&rewrite->out);
}

static size_t object_count(const struct rewrite *rewrite)
{
    return BUFFER_COUNT(&rewrite->objects, struct object);
}

/* An id that names no object fails the reader, and gives the root. */
static struct object *object_at(struct rewrite *rewrite, uint64_t id)
{
    bool exists = id < object_count(rewrite) ||
                  reader_damaged(&rewrite->reader, object_at(rewrite, 0)->message.at,
                                 "the object graph refers to an object that it lacks");
    return &BUFFER_ITEMS(&rewrite->objects, struct object)[exists ? id : 0];
}

static struct object *object_named(struct rewrite *rewrite, struct wire reference, uint32_t field)
{
    return object_at(rewrite, wire_find_varint(reference, field));
}

/* The tensor that holds an attribute, or set->count if none does. An old lookup table has two,
 * whose keys go on from the attribute's; then one that is written comes first. */
static size_t tensor_of(const struct rewrite *rewrite, struct wire attribute)
{
    const struct tensor_set *set = rewrite->edit->set;
    struct span key = wire_name(wire_find(attribute, SERIALIZED_KEY));
    size_t first = span_lower_bound(key, set->tensors, set->count, sizeof *set->tensors);
    size_t found = set->count;
    for (size_t i = first; key.size && i < MIN(first + 2, set->count); i++) {
        if (!span_has_prefix(set->tensors[i].key, key))
            break;
        found = i;
        if (set->tensors[i].key.size == key.size || rewrite->edit->tensors[i].values)
            break;
    }
    return found;
}

static bool is_left_out(const struct model_edit *edit, size_t tensor)
{
    return tensor < edit->set->count && !edit->tensors[tensor].values;
}

static bool is_variable(const struct model_edit *edit, size_t tensor)
{
    return tensor < edit->set->count &&
           span_ends_with(edit->set->tensors[tensor].key, VARIABLE_SUFFIX);
}

static unsigned marks_from_attribute(const struct rewrite *rewrite, struct wire attribute)
{
    size_t tensor = tensor_of(rewrite, attribute);
    if (!is_left_out(rewrite->edit, tensor))
        return HAS_VALUE | KEEPS;
    enum role role = rewrite->edit->labels[tensor].role;
    if (role == ROLE_WEIGHT || role == ROLE_COPY || (role == ROLE_OPTIMIZER && rewrite->is_early))
        return LOSES;
    return is_variable(rewrite->edit, tensor) ? IS_EMPTIED | KEEPS : 0;
}

static void mark_values(struct rewrite *rewrite)
{
    for (size_t id = 0; id < object_count(rewrite); id++) {
        struct object *object = object_at(rewrite, id);
        struct wire rest = object->message;
        for (struct field field; wire_next(&rest, &field);) {
            if (field.tag == BYTES_TAG(OBJECT_ATTRIBUTE))
                object->marks |= marks_from_attribute(rewrite, field.body);
            else if (field.tag == BYTES_TAG(TRACKABLE_SAVER) && wire_size(field.body))
                object->marks |= HAS_VALUE | KEEPS;
        }
    }
}

static bool slot_stays(struct rewrite *rewrite, struct wire slot)
{
    return object_named(rewrite, slot, SLOT_OBJECT)->marks & HAS_VALUE;
}

static void list_edges(struct rewrite *rewrite)
{
    const struct object *root = object_at(rewrite, 0);
    for (uint32_t id = 0; id < object_count(rewrite); id++) {
        struct wire rest = object_at(rewrite, id)->message;
        for (struct field field; wire_next(&rest, &field);) {
            const struct object *below = NULL;
            if (field.tag == BYTES_TAG(TRACKABLE_CHILD))
                below = object_named(rewrite, field.body, CHILD_OBJECT);
            else if (field.tag == BYTES_TAG(TRACKABLE_SLOT) && slot_stays(rewrite, field.body))
                below = object_named(rewrite, field.body, SLOT_OBJECT);
            if (below) {
                struct edge edge = {id, (uint32_t)(below - root)};
                BUFFER_PUSH(&rewrite->edges, edge);
            }
        }
    }
}

static int edge_order(const void *a, const void *b)
{
    return ORDER(((const struct edge *)a)->from, ((const struct edge *)b)->from);
}

static void reverse_edges(struct rewrite *rewrite)
{
    struct edge *edges = BUFFER_ITEMS(&rewrite->edges, struct edge);
    size_t count = BUFFER_COUNT(&rewrite->edges, struct edge);
    for (size_t i = 0; i < count; i++)
        edges[i] = (struct edge){edges[i].to, edges[i].from};
    sort_items(edges, count, sizeof *edges, edge_order);
}

static bool goes(const struct object *object)
{
    return (object->marks & (KEEPS | LOSES)) == LOSES;
}

/* Passes a mark along the edges, which are sorted, from every object that has it. */
static bool spread(struct rewrite *rewrite, enum mark mark, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct edge *edges = BUFFER_ITEMS(&rewrite->edges, struct edge);
    size_t count = object_count(rewrite);
    size_t *first_edge = ARENA_NEW(&scratch, size_t, count + 1, error);
    uint32_t *pending = first_edge ? ARENA_NEW(&scratch, uint32_t, count, error) : NULL;
    size_t pending_count = 0;
    if (!pending)
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&rewrite->edges, struct edge); i++)
        first_edge[edges[i].from + 1]++;
    for (uint32_t id = 0; id < count; id++) {
        first_edge[id + 1] += first_edge[id];
        if (object_at(rewrite, id)->marks & mark)
            pending[pending_count++] = id;
    }
    while (pending_count) {
        uint32_t id = pending[--pending_count];
        for (size_t i = first_edge[id]; i < first_edge[id + 1]; i++) {
            struct object *next = object_at(rewrite, edges[i].to);
            if (!(next->marks & mark) && !(mark == IS_REACHED && goes(next))) {
                next->marks |= mark;
                pending[pending_count++] = edges[i].to;
            }
        }
    }
    return true;
}

static bool choose_objects(struct rewrite *rewrite, struct error *error)
{
    mark_values(rewrite);
    list_edges(rewrite);
    if (rewrite->reader.failed || !buffer_ok(&rewrite->edges, error))
        return false;
    reverse_edges(rewrite);
    if (!spread(rewrite, KEEPS, error) || !spread(rewrite, LOSES, error))
        return false;
    reverse_edges(rewrite);
    object_at(rewrite, 0)->marks |= IS_REACHED;
    if (!spread(rewrite, IS_REACHED, error))
        return false;
    for (uint32_t id = 0, kept = 0; id < object_count(rewrite); id++) {
        struct object *object = object_at(rewrite, id);
        object->new_id = object->marks & (IS_REACHED | HAS_VALUE) ? kept++ : REMOVED;
    }
    return true;
}

/* Copies a message less two of its fields, which may be the same. */
static void copy_except(struct rewrite *rewrite, struct wire message, uint32_t one, uint32_t other)
{
    struct field field;
    for (uint64_t start = message.at; wire_next(&message, &field); start = message.at) {
        size_t size = message.at - start;
        bool is_wanted = field_number(&field) != one && field_number(&field) != other;
        char *room = is_wanted ? buffer_room(&rewrite->out, size) : NULL;
        if (room && reader_copy(&rewrite->reader, start, room, size))
            rewrite->out.size += size;
    }
}

/* For a reference with one or two ids. Left out if either object is. */
static void write_reference(struct rewrite *rewrite, const struct field *field, uint32_t one,
                            uint32_t other)
{
    uint32_t first = object_named(rewrite, field->body, one)->new_id;
    uint32_t second = object_named(rewrite, field->body, other)->new_id;
    if (first == REMOVED || second == REMOVED)
        return;
    size_t begun = wire_begin(&rewrite->out, field_number(field));
    wire_add_number(&rewrite->out, one, first);
    copy_except(rewrite, field->body, one, other);
    if (other != one)
        wire_add_number(&rewrite->out, other, second);
    wire_end(&rewrite->out, begun);
}

/* A name may have come from the SavedModel's objects, whose ids no longer agree. */
static void write_attribute(struct rewrite *rewrite, struct wire attribute)
{
    const struct model_edit *edit = rewrite->edit;
    size_t tensor = tensor_of(rewrite, attribute);
    if (is_left_out(edit, tensor))
        return;
    struct span name = SPAN("");
    if (is_variable(edit, tensor))
        name = edit->tensors[tensor].is_renamed ? edit->tensors[tensor].name
                                                : edit->labels[tensor].name;
    size_t begun = wire_begin(&rewrite->out, OBJECT_ATTRIBUTE);
    uint32_t replaced = name.size ? SERIALIZED_FULL_NAME : 0;
    copy_except(rewrite, attribute, replaced, replaced);
    if (name.size)
        wire_add_bytes(&rewrite->out, SERIALIZED_FULL_NAME, name);
    wire_end(&rewrite->out, begun);
}

static void write_object(struct rewrite *rewrite, const struct object *object)
{
    size_t begun = wire_begin(&rewrite->out, OBJECTS_NODE);
    struct wire rest = object->message;
    struct field field;
    for (uint64_t start = rest.at; wire_next(&rest, &field); start = rest.at) {
        if (field.tag == BYTES_TAG(TRACKABLE_CHILD))
            write_reference(rewrite, &field, CHILD_OBJECT, CHILD_OBJECT);
        else if (field.tag == BYTES_TAG(OBJECT_ATTRIBUTE))
            write_attribute(rewrite, field.body);
        else if (field.tag != BYTES_TAG(TRACKABLE_SLOT))
            copy_except(rewrite, (struct wire){rest.reader, start, rest.at}, 0, 0);
        else if (slot_stays(rewrite, field.body))
            write_reference(rewrite, &field, SLOT_VARIABLE, SLOT_OBJECT);
    }
    /* Without this, a variable that the program makes after restoring is not paired with it. */
    if (rewrite->is_early && (object->marks & IS_EMPTIED)) {
        size_t flag = wire_begin(&rewrite->out, TRACKABLE_HAS_VALUES);
        wire_add_number(&rewrite->out, WRAPPED_VALUE, true);
        wire_end(&rewrite->out, flag);
    }
    wire_end(&rewrite->out, begun);
}

static bool rewrite_graph(struct rewrite *rewrite, struct wire graph, struct error *error)
{
    for (struct object object = {0}; wire_next_body(&graph, OBJECTS_NODE, &object.message);)
        BUFFER_PUSH(&rewrite->objects, object);
    if (rewrite->reader.failed || !buffer_ok(&rewrite->objects, error))
        return false;
    if (!object_count(rewrite))
        return true;
    rewrite->is_early = !wire_size(wire_find(object_at(rewrite, 0)->message, TRACKABLE_HAS_VALUES));
    if (!choose_objects(rewrite, error))
        return false;
    for (size_t id = 0; id < object_count(rewrite); id++)
        if (object_at(rewrite, id)->new_id != REMOVED)
            write_object(rewrite, object_at(rewrite, id));
    return !rewrite->reader.failed;
}

/* A tensor like the graph, which takes over the bytes. */
static const struct tensor *new_graph(const struct tensor *graph, struct buffer *bytes,
                                      struct arena *arena, struct error *error)
{
    struct graph_in_memory {
        struct tensor tensor;
        struct source source;
        struct region string;
    } *new = ARENA_NEW(arena, struct graph_in_memory, 1, error);
    struct span content = {.size = bytes->size};
    if (!new || !(content.data = arena_adopt(arena, bytes, error)))
        return NULL;
    new->tensor = *graph;
    new->tensor.partitions = 0;
    new->source = source_in_memory(content, graph->set->path);
    new->string = whole_of(&new->source);
    store_as_regions(&new->tensor, &new->string);
    return &new->tensor;
}

const struct tensor *object_graph_of(const struct model_edit *edit)
{
    const struct tensor *graph = tensor_find(edit->set, SPAN(OBJECT_GRAPH_KEY));
    return graph && graph->dtype == DTYPE_STRING && graph->elements == 1 &&
                   !edit->labels[tensor_number(graph)].name.size
               ? graph
               : NULL;
}

/* A slot is restored through its variable, and never without it. */
static bool drop_orphaned_slots(struct model_edit *edit, struct error *error)
{
    AUTO(buffer_free) struct buffer variable = {0};
    for (size_t i = 0; i < edit->set->count; i++, variable.size = 0) {
        struct span key = edit->set->tensors[i].key;
        const char *slot = memmem(key.data, key.size, SLOT_MARKER, strlen(SLOT_MARKER));
        if (!slot || !edit->tensors[i].values)
            continue;
        buffer_add(&variable, key.data, (size_t)(slot - key.data));
        buffer_add_text(&variable, VARIABLE_SUFFIX);
        const struct tensor *owner = tensor_find(edit->set, buffer_span(&variable));
        const struct tensor_edit *own = owner ? &edit->tensors[tensor_number(owner)] : NULL;
        bool is_outgrown = own && is_reshaped(own) && !edit->tensors[i].is_replaced;
        if (!own || (own->values && !is_outgrown))
            continue;
        edit->tensors[i].values = NULL;
        edit_note(edit,
                  is_outgrown ? "%s is left out, since its variable has another shape now"
                              : "%s is left out with its variable; --by-name would keep it",
                  show(edit->tensors[i].path).text);
    }
    return buffer_ok(&variable, error);
}

static bool find_changes(const struct model_edit *edit, bool *is_changed, struct error *error)
{
    for (size_t i = 0; i < edit->set->count; i++) {
        const struct tensor_edit *entry = &edit->tensors[i];
        *is_changed |= !entry->values || entry->is_renamed;
        if (entry->values && entry->is_renamed && !is_variable(edit, i))
            return fail(error, ERROR_UNSUPPORTED,
                        "%s is no variable, and so has no name to change in an object-based "
                        "checkpoint; add --by-name, or leave it out with --drop",
                        show(entry->path).text);
    }
    return true;
}

/* Whether a variable has its name only from the SavedModel's objects. */
static bool lacks_names(const struct rewrite *rewrite, struct wire graph)
{
    const struct model_edit *edit = rewrite->edit;
    for (struct wire object; wire_next_body(&graph, OBJECTS_NODE, &object);) {
        for (struct wire attribute; wire_next_body(&object, OBJECT_ATTRIBUTE, &attribute);) {
            size_t tensor = tensor_of(rewrite, attribute);
            if (is_variable(edit, tensor) && edit->labels[tensor].name.size &&
                !wire_size(wire_find(attribute, SERIALIZED_FULL_NAME)))
                return true;
        }
    }
    return false;
}

const struct tensor *object_graph_rewrite(struct model_edit *edit, bool stands_alone,
                                          struct error *error)
{
    const struct tensor *graph = edit->structure;
    bool is_changed = false;
    if (!drop_orphaned_slots(edit, error) || !find_changes(edit, &is_changed, error))
        return NULL;
    bool may_lose_names = stands_alone && edit->model->default_graph;
    if (!is_changed && !may_lose_names)
        return graph;
    AUTO(string_reader_free) struct string_reader strings = {.tensor = graph};
    if (!string_seek(&strings, 0, error))
        return NULL;
    if (!strings.string.size)
        return graph;
    AUTO(rewrite_free) struct rewrite rewrite = {edit, reader_on(strings.string.source, error)};
    struct wire objects = wire_on(&rewrite.reader, strings.string);
    if (!is_changed && !lacks_names(&rewrite, objects))
        return rewrite.reader.failed ? NULL : graph;
    return rewrite_graph(&rewrite, objects, error)
               ? new_graph(graph, &rewrite.out, &edit->arena, error)
               : NULL;
}
