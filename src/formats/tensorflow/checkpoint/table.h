/* LevelDB's sorted table: the container of a bundle's index and of a V1 checkpoint. */
#pragma once

#include "formats/protobuf/wire.h"

#define TABLE_FOOTER_SIZE 48
#define TABLE_MAGIC 0xDB4775248B80FB57

struct table_block {
    struct span separator; /* not before its last key, and before the next block's first */
    uint64_t offset;
    uint64_t size;
};

struct table {
    const struct source *source;
    bool verify;
    const struct table_block *blocks;
    size_t block_count;
};

/* Sets `*found` if the file ends as a table does. */
bool table_has_footer(const struct source *source, bool *found, struct error *error);

/* Reads the footer and the list of blocks. */
bool table_open(struct table *table, const struct source *source, bool verify, struct arena *arena,
                struct error *error);

/* Returns whether to go on. It reports a failure through the value's reader. */
typedef bool table_visitor(void *context, struct span key, struct wire value);

/* Verifies one block and visits its entries, which must ascend. Regions of the values can be read
 * until the arena is freed. */
bool table_visit_block(const struct table *table, size_t block, table_visitor *visit, void *context,
                       struct arena *arena, struct error *error);

/* The only block that could hold the key; block_count if none could. */
size_t table_block_for(const struct table *table, struct span key);
