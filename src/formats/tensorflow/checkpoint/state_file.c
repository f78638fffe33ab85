#include "formats/tensorflow/checkpoint/state_file.h"

#include "checkpoint.pb-c.h"
#include "formats/protobuf/message.h"
#include "formats/protobuf/text_parser.h"
#include "formats/tensorflow/sniff.h"

static bool parse(const struct source *source, struct span *path, struct arena *scratch,
                  struct error *error)
{
    const ProtobufCMessageDescriptor *type = &tf__checkpoint_state__descriptor;
    struct content content;
    if (!sniff(source, &content, error))
        return false;
    if (content.foreign.message)
        return refuse_content(source, &content, "a state file", error);
    const struct source *wire = text_parse(source, type, scratch, error);
    if (!wire)
        return false;
    AUTO(reader_free) struct reader reader = reader_on(wire, error);
    const Tf__CheckpointState *state =
        message_unpack_flat(wire_on(&reader, whole_of(wire)), type, scratch);
    if (!state)
        return false;
    *path = span_of_bytes(state->model_checkpoint_path);
    return (path->size && !memchr(path->data, '\0', path->size)) ||
           fail(error, ERROR_DAMAGED, "%s names no checkpoint; set model_checkpoint_path in it",
                source->path);
}

const char *state_file_latest(const struct source *source, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct span path = SPAN("");
    return parse(source, &path, &scratch, error) ? arena_copy(arena, path, error) : NULL;
}
