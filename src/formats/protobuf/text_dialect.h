/* What a format's text needs beyond its descriptors. */
#pragma once

#include "base/span.h"

#include <protobuf-c/protobuf-c.h>

struct text_dialect {
    const ProtobufCMessageDescriptor *any; /* its google.protobuf.Any */
    /* The type that an Any's URL names, or NULL. */
    const ProtobufCMessageDescriptor *(*type_for_url)(struct span url);
    const ProtobufCMessageDescriptor *tensor; /* of whose values only the first are printed */
};
