/* Writes the sorted table that table.h reads, without compression. */
#pragma once

#include "output/transfer.h"

/* Set the first and zero the rest. */
struct table_writer {
    struct appender file;
    struct table_block_writer {
        struct buffer entries;
        struct buffer restarts;
        struct buffer last_key;
        size_t count;
    } data, index;
};

void table_writer_free(struct table_writer *table);

/* Keys must ascend. */
bool table_writer_add(struct table_writer *table, struct span key, struct span value,
                      struct error *error);
bool table_writer_finish(struct table_writer *table, struct error *error);
