#include "formats/tensorflow/fingerprint.h"

#include "base/path.h"
#include "formats/protobuf/message.h"
#include "saved_model.pb-c.h"

#include <inttypes.h>

#define MOST_PARTS 6

static bool read_parts(struct model *model, const struct source *source, struct error *error)
{
    struct arena *arena = &model->arena;
    struct fact *parts = ARENA_NEW(arena, struct fact, MOST_PARTS, error);
    size_t count = 0;
    if (!parts)
        return false;

    AUTO(reader_free) struct reader reader = reader_on(source, error);
    struct wire message = wire_on(&reader, whole_of(source));
    for (struct field field; count < MOST_PARTS && wire_next(&message, &field);) {
        const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(
            &tf__fingerprint__descriptor, field_number(&field));
        if (!known || field_type(&field) != wire_type_of(known))
            continue;
        const char *hash = arena_printf(arena, error, "%" PRIu64, field.value);
        if (!hash)
            return false;
        parts[count].label = known->name;
        parts[count++].value =
            field_type(&field) == WIRE_BYTES ? wire_keep_name(field.body, arena) : span_of(hash);
    }
    model->fingerprint = parts;
    model->fingerprint_count = reader.failed ? 0 : count;
    return !reader.failed;
}

bool fingerprint_load(struct model *model, struct error *error)
{
    const char *path = path_join(model->location.directory, "fingerprint.pb", &model->arena, error);
    const struct source *source = path ? model_open_file(model, path, error) : NULL;
    if (source && read_parts(model, source, error))
        return true;
    if (error_is_permanent(error) && error->code != ERROR_NOT_FOUND)
        problems_report(&model->problems, SEVERITY_WARNING, PROBLEM_FINGERPRINT, path,
                        "%s, or delete it: it is optional", error->message);
    return error_is_permanent(error);
}
