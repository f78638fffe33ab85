/* Decodes the headers of a tar: V7, ustar, GNU or pax. */
#pragma once

#include "base/buffer.h"

#define TAR_BLOCK_SIZE 512

struct tar_header {
    char name[100];
    char mode[8];
    char owner[16];
    char size[12];
    char mtime[12];
    char checksum[8];
    char type;
    char target[100];
    char magic[8];
    char owner_names[64];
    char device[16];
    char prefix[155];
    char padding[12];
};
_Static_assert(sizeof(struct tar_header) == TAR_BLOCK_SIZE, "a header is one block");

/* What is known of the next member, to which each of its headers adds. Starts zeroed. */
struct tar_entry {
    struct buffer name;
    struct buffer target;
    uint64_t size; /* as it is stored */
    bool has_size;

    bool is_sparse;
    bool has_map_in_data;
    uint64_t size_with_holes;
    struct buffer map; /* of uint64_t: the start and the size of each extent */
};

void tar_entry_clear(struct tar_entry *entry);

bool tar_header_has_magic(struct span head);
bool tar_header_has_right_checksum(const struct tar_header *header);

/* The rest return false if what they are given is malformed. */

bool tar_header_size(const struct tar_header *header, uint64_t *size);
bool tar_entry_take_pax(struct tar_entry *entry, struct span records);

/* From the member's own header, which comes last. In GNU's old form of a sparse file, further
 * blocks follow that for as long as `*map_goes_on` is set. */
bool tar_entry_take_header(struct tar_entry *entry, const struct tar_header *header,
                           bool *map_goes_on);
bool tar_entry_take_map_block(struct tar_entry *entry, const char *block, bool *map_goes_on);

/* Appends decimal numbers to the map. */
bool tar_entry_take_numbers(struct tar_entry *entry, struct span text, char separator);
