#include "model/fingerprint.h"

#include "base/path.h"
#include "format/message.h"
#include "saved_model.pb-c.h"

#include <inttypes.h>

static bool read_parts(struct fingerprint *fingerprint, struct arena *arena, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(fingerprint->source, error);
    struct wire message = wire_on(&reader, whole_of(fingerprint->source));
    for (struct field field;
         fingerprint->count < FINGERPRINT_PARTS && wire_next(&message, &field);) {
        const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(
            &tf__fingerprint__descriptor, field_number(&field));
        if (!known || field_type(&field) != wire_type_of(known))
            continue;
        const char *hash = arena_printf(arena, error, "%" PRIu64, field.value);
        if (!hash)
            return false;
        fingerprint->parts[fingerprint->count].name = known->name;
        fingerprint->parts[fingerprint->count++].value =
            field_type(&field) == WIRE_BYTES ? wire_keep_name(field.body, arena) : span_of(hash);
    }
    return !reader.failed;
}

bool fingerprint_load(struct fingerprint *fingerprint, const char *directory,
                      struct problems *problems, struct arena *arena, struct error *error)
{
    const char *path = path_join(directory, "fingerprint.pb", arena, error);
    if (path && (fingerprint->source = source_open(path, arena, error)) &&
        read_parts(fingerprint, arena, error))
        return true;
    fingerprint->count = 0;
    if (error_is_permanent(error) && error->code != ERROR_NOT_FOUND)
        problems_report(problems, SEVERITY_WARNING, "fingerprint", path,
                        "%s, or delete it: it is optional", error->message);
    return error_is_permanent(error);
}
