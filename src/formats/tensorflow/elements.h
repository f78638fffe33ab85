/* The ways in which a run of elements is laid out in a file, and stepping through those in which an
 * element's place cannot be computed. */
#pragma once

#include "formats/protobuf/wire.h"
#include "tensor/dtype.h"

enum encoding {
    ENCODING_PLAIN,          /* elements of one size, end to end */
    ENCODING_LISTED,         /* the repeated field of a TensorProto that belongs to the dtype */
    ENCODING_STRINGS,        /* every length, then every string */
    ENCODING_BUNDLE_STRINGS, /* the same, with a checksum of the lengths between */
    ENCODING_VARIANTS,       /* for each: a length, the bytes and a running checksum */
};

struct element_cursor {
    uint64_t at;
    uint64_t other; /* where the next string's bytes are, or where the packed numbers end */
};

struct elements {
    struct region region;
    const struct dtype *dtype;
    enum encoding encoding;
    uint64_t count;
    const struct element_cursor *marks; /* of evenly spaced elements, unless they are plain */
    uint64_t bytes;                     /* in all strings, or variants */
    uint64_t longest;
    uint64_t last_size;
    uint32_t value_field; /* these two only if they are listed */
    enum wire_type value_type;
};

/* Each of these goes through the lengths or values once, to check and to mark them. */

/* A bundle's strings or variants. */
bool elements_in_bundle(struct elements *elements, struct region region, const struct dtype *dtype,
                        uint64_t count, struct arena *arena, struct error *error);

/* The values of a TensorProto, which may list fewer than `count`. Any beyond it are ignored. */
bool elements_in_proto(struct elements *elements, struct region tensor, const struct dtype *dtype,
                       uint64_t count, struct arena *arena, struct error *error);

/* The checksum that the index should hold for a bundle's strings or variants, unmasked. */
bool elements_bundle_crc32c(const struct elements *elements, bool big_endian, uint32_t *crc,
                            struct error *error);

/* Fixed-size elements, as stored. */
bool elements_read(const struct elements *elements, uint64_t first, size_t count, void *out,
                   struct error *error);

/* For strings and variants, with a reader on the region's source. */
bool elements_seek(const struct elements *elements, struct reader *reader, uint64_t index,
                   struct element_cursor *cursor);
bool elements_next_string(const struct elements *elements, struct reader *reader,
                          struct element_cursor *cursor, struct region *string);
