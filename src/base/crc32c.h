/* CRC32C, and the arithmetic that joins the checksums of parts without their bytes. */
#pragma once

#include "base/util.h"

/* The checksum of what gave `crc`, followed by the data. Start from 0. */
uint32_t crc32c(uint32_t crc, const void *data, size_t size);

/* A part's share in the checksum of a whole in which `following` bytes come after it. The shares
 * of parts that tile the whole, joined by XOR in any order, are its checksum. */
uint32_t crc32c_share(uint32_t crc, uint64_t following);

static inline uint32_t crc32c_join(uint32_t first, uint32_t second, uint64_t second_size)
{
    return crc32c_share(first, second_size) ^ second;
}

/* The checksum of `count` copies of `size` bytes whose checksum is `crc`. */
uint32_t crc32c_repeat(uint32_t crc, uint64_t size, uint64_t count);

/* TensorFlow stores checksums rotated and offset. */
#define CRC32C_MASK_OFFSET 0xA282EAD8U

static inline uint32_t crc32c_mask(uint32_t crc)
{
    return (crc >> 15 | crc << 17) + CRC32C_MASK_OFFSET;
}

static inline uint32_t crc32c_unmask(uint32_t masked)
{
    uint32_t rotated = masked - CRC32C_MASK_OFFSET;
    return rotated << 15 | rotated >> 17;
}
