/* Translates protobuf's text format to the wire format, led by descriptors. Everything above reads
 * the wire format alone. */
#pragma once

#include "base/source.h"

#include <protobuf-c/protobuf-c.h>

/* Returns the translation as a source in memory, under the text's path. Fields that the descriptors
 * lack are checked for syntax and dropped. */
const struct source *text_parse(const struct source *text, const ProtobufCMessageDescriptor *type,
                                struct arena *arena, struct error *error);
