/* The keys and values at the start of a file. Opening keeps the keys and the small values, and only
 * steps over the rest, such as a tokenizer's. */
#pragma once

#include "formats/gguf/cursor.h"

#include <jansson.h>

struct gguf_entry {
    struct span key;
    uint64_t offset; /* of its type, which the value follows */
    uint32_t type;
    uint64_t bits;    /* of a number; the length of an array */
    struct span text; /* of a short string */
};

/* Starts zeroed, and is then empty. */
struct gguf_metadata {
    const struct source *source;
    bool is_big_endian;
    const struct gguf_entry *entries; /* in the order of the file */
    size_t count;
    bool has_nested_arrays;
};

bool gguf_read_metadata(struct gguf_metadata *metadata, struct gguf_cursor *cursor, uint64_t count,
                        struct arena *arena);

/* The first entry with that key, or NULL. */
const struct gguf_entry *gguf_find(const struct gguf_metadata *metadata, const char *key);

/* These take NULL. Each gives 0, or nothing, for an entry that is not what it asks for. */
uint64_t gguf_count_of(const struct gguf_entry *entry); /* an integer that is not negative */
uint64_t gguf_length_of(const struct gguf_entry *entry);
struct span gguf_text_of(const struct gguf_entry *entry);

/* Reads every value. Returns a new reference. */
json_t *gguf_metadata_as_json(const struct gguf_metadata *metadata, struct error *error);
