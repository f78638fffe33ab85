#include "formats/tensorflow/keras/metadata.h"

#include "base/path.h"
#include "formats/keras/config.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/meta_graph.h"
#include "formats/tensorflow/open.h"
#include "io/file.h"
#include "io/lfs.h"

enum {
    METADATA_NODE = 1,
    METADATA_NODE_ID = 2,
    METADATA_NODE_IDENTIFIER = 4,
    METADATA_NODE_JSON = 5,
    SAVED_OBJECT_USER = 4,
    USER_OBJECT_IDENTIFIER = 1,
    USER_OBJECT_JSON = 3,
};

bool open_keras_metadata(struct model *model, struct error *error)
{
    struct tf_model *own = model->own;
    if (own->kind != TF_SAVED_MODEL || !model->location.directory || model->is_unreadable)
        return true;
    const char *path =
        path_join(model->location.directory, KERAS_METADATA_NAME, &model->arena, error);
    if (!path)
        return false;
    struct error trouble;
    own->keras_file = store_open(model->location.store, path, &model->arena, &trouble);
    own->keras_path = own->keras_file || trouble.code != ERROR_NOT_FOUND ? path : NULL;
    return !own->keras_file || file_remember(own->keras_file, error) || error_is_in_files(error);
}

struct note_reader {
    struct reader reader;
    struct buffer items;
    struct buffer text; /* all notes as one array, so that the limits apply to their sum */
};

static void note_reader_free(struct note_reader *in)
{
    reader_free(&in->reader);
    buffer_free(&in->items);
    buffer_free(&in->text);
}

static bool add_note(struct note_reader *in, uint64_t object, struct wire identifier,
                     struct wire json)
{
    struct reader *reader = &in->reader;
    struct span kind = wire_size(json) ? wire_name(identifier) : SPAN("");
    if (!span_starts_with(kind, "_tf_keras_"))
        return !reader->failed;
    struct keras_note note = {
        object,
        span_among(kind, WORDS("_tf_keras_model", "_tf_keras_network", "_tf_keras_sequential")),
        span_is(kind, "_tf_keras_metric")};
    BUFFER_PUSH(&in->items, note);
    if (!config_size_fits(in->text.size + wire_size(json), reader->source->path, reader->error))
        return false;
    buffer_add_char(&in->text, in->text.size ? ',' : '[');
    char *room = buffer_room(&in->text, wire_size(json));
    if (!buffer_ok(&in->text, reader->error) ||
        !reader_copy(reader, json.at, room, wire_size(json)))
        return false;
    in->text.size += wire_size(json);
    return true;
}

static bool read_own_file(struct note_reader *in)
{
    const struct source *source = in->reader.source;
    if (!refuse_lfs_pointer(source, in->reader.error))
        return false;
    struct wire nodes = wire_on(&in->reader, whole_of(source));
    for (struct wire node; wire_next_body(&nodes, METADATA_NODE, &node);)
        if (!add_note(in, wire_find_varint(node, METADATA_NODE_ID),
                      wire_find(node, METADATA_NODE_IDENTIFIER),
                      wire_find(node, METADATA_NODE_JSON)))
            return false;
    return !in->reader.failed;
}

static bool read_objects(struct note_reader *in, struct region objects)
{
    struct wire nodes = wire_on(&in->reader, objects);
    uint64_t number = 0;
    for (struct wire node; wire_next_body(&nodes, OBJECTS_NODE, &node); number++) {
        struct wire user = wire_find(node, SAVED_OBJECT_USER);
        if (!add_note(in, number, wire_find(user, USER_OBJECT_IDENTIFIER),
                      wire_find(user, USER_OBJECT_JSON)))
            return false;
    }
    return !in->reader.failed;
}

static bool parse_notes(struct note_reader *in, struct keras_notes *notes, struct arena *arena,
                        struct error *error)
{
    buffer_add_char(&in->text, ']');
    notes->count = BUFFER_COUNT(&in->items, struct keras_note);
    struct keras_note *items = arena_adopt(arena, &in->items, error);
    if (!items || !buffer_ok(&in->text, error) ||
        !(notes->all = python_json_parse(buffer_span(&in->text), notes->path, arena, error)))
        return false;
    for (size_t i = 0; i < notes->count; i++)
        items[i].json = json_array_get(notes->all, i);
    notes->items = items;
    return json_array_size(notes->all) == notes->count ||
           fail(error, ERROR_DAMAGED, "%s is damaged: its JSON is invalid; " COPY_AGAIN,
                notes->path);
}

static void *read_notes(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    const struct tf_model *own = tf_model_of(model);
    const struct source *own_file = own->keras_file;
    if (own->keras_path && !own_file &&
        !(own_file = store_open(model->location.store, own->keras_path, arena, error)))
        return NULL;
    struct region objects =
        model->default_graph ? tf_graph_of(model->default_graph)->objects : (struct region){0};
    struct keras_notes *notes = ARENA_NEW(arena, struct keras_notes, 1, error);
    if (!notes || (!own_file && !objects.size))
        return notes;
    AUTO(note_reader_free)
    struct note_reader in = {reader_on(own_file ? own_file : objects.source, error)};
    notes->path = in.reader.source->path;
    if (model->options.verification != VERIFY_NEVER && !source_verify(in.reader.source, error))
        return NULL;
    return (own_file ? read_own_file(&in) : read_objects(&in, objects)) &&
                   (!in.text.size || parse_notes(&in, notes, arena, error))
               ? notes
               : NULL;
}

const struct keras_notes *keras_notes(const struct model *model, struct error *error)
{
    return memo_get(model->memo, read_notes, model, error);
}

struct span keras_notes_version(const struct keras_notes *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        if (notes->items[i].is_model)
            return json_text(notes->items[i].json, "keras_version");
    return SPAN("");
}

/* Serving needs none of it, so its damage is no error. */
bool check_keras_notes(const struct model *model, struct problems *problems, struct error *error)
{
    const struct keras_notes *notes = keras_notes(model, error);
    if (notes)
        return keras_check_code(notes->all, notes->path, problems, error);
    if (!error_is_in_files_or_disk(error))
        return false;
    const char *path = tf_model_of(model)->keras_path;
    path = path ? path : model->graphs.path;
    problems_report(problems, SEVERITY_WARNING, problem_of_error(error->code), path,
                    "%s; only Keras needs that part", error->message);
    problems_report(problems, SEVERITY_NOTE, PROBLEM_PYTHON_CODE, path,
                    "the layers in %s cannot be read, so loading it in Keras may run Python code; "
                    "load it only if you trust its author",
                    path);
    return true;
}
