#include "formats/hdf5/superblock.h"

#define SIGNATURE "\211HDF\r\n\032\n"
#define FIRST_USER_BLOCK 512

/* After the sizes of its fields come three addresses, of which the last is the end of the file. */
static uint64_t claimed_size(struct span block)
{
    uint8_t bytes[64] = {0};
    memcpy(bytes, block.data, MIN(block.size, sizeof bytes));
    uint8_t version = bytes[8];
    size_t address_size = bytes[version < 2 ? 13 : 9];
    size_t at = (version == 0 ? 24 : version == 1 ? 28 : 12) + 2 * address_size;
    uint64_t size = 0;
    if (version <= 3 && address_size <= sizeof size && at + address_size <= block.size)
        memcpy(&size, bytes + at, address_size);
    return size;
}

/* It is at the start, or after a user block whose size is a power of two. */
struct superblock superblock_find(struct span head)
{
    for (size_t at = 0; at < head.size; at = at ? 2 * at : FIRST_USER_BLOCK)
        if (span_starts_with(span_from(head, at), SIGNATURE))
            return (struct superblock){true, claimed_size(span_from(head, at))};
    return (struct superblock){0};
}
