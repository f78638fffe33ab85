/* Translates protobuf's text format to the wire format, led by descriptors. Everything above reads
 * the wire format alone. */
#pragma once

#include "formats/protobuf/text_dialect.h"
#include "io/source.h"

/* What smfs can read past, but protobuf's own parser refuses. */
struct text_flaw {
    uint64_t offset; /* in the translation */
    uint64_t line;
    const char *what; /* goes before the name */
    const char *name;
    bool loses_value; /* the translation lacks what was meant there */
};

struct text_flaws {
    const struct text_flaw *items; /* by offset */
    size_t count;
};

/* Returns the translation as a source in memory, under the text's path. Fields that the descriptors
 * lack are checked for syntax and dropped. `dialect` and `flaws` may be NULL. */
const struct source *text_parse_noting(const struct source *text,
                                       const ProtobufCMessageDescriptor *type,
                                       const struct text_dialect *dialect, struct text_flaws *flaws,
                                       struct arena *arena, struct error *error);

static inline const struct source *text_parse(const struct source *text,
                                              const ProtobufCMessageDescriptor *type,
                                              struct arena *arena, struct error *error)
{
    return text_parse_noting(text, type, NULL, NULL, arena, error);
}

/* The first that has lost a value within that part of the translation, or NULL. */
const struct text_flaw *text_flaw_within(const struct text_flaws *flaws, struct region region);
