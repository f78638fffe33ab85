/* Writes a table with sound checksums around any entries. */
#pragma once

#include "base/buffer.h"

/* Starts with the first three members set and the rest zeroed. */
struct table_writer {
    struct buffer *out;
    bool small_blocks; /* one for each entry */
    bool snappy;
    struct buffer block;
    struct buffer index;
    struct span last_key;
};

/* The key must outlive the writer. */
void plain_table_add(struct table_writer *writer, struct span key, struct span value);

/* Also frees the writer. */
void plain_table_finish(struct table_writer *writer);
