/* Translates a message from protobuf's JSON into the wire format. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <protobuf-c/protobuf-c.h>

struct json_translation {
    const char *path; /* for messages */
    /* The descriptors call all strings bytes. These fields really are, so JSON has them in base64.
     */
    const char *const *binary_fields;
    struct buffer *out;
    struct error *error;
};

/* Appends the fields of an object, and passes over those that the type lacks. */
bool fields_from_json(const struct json_translation *translation, json_t *object,
                      const ProtobufCMessageDescriptor *type);
