#include "base/crc32c.h"

#include <isa-l/crc.h>

uint32_t crc32c(uint32_t crc, const void *data, size_t size)
{
    unsigned char *bytes = (unsigned char *)data;
    for (size_t done = 0; done < size; done += GIB)
        crc = ~crc32_iscsi(bytes + done, (int)MIN(size - done, GIB), ~crc);
    return crc;
}

/* A checksum is a polynomial over GF(2), with x^0 in the top bit. Appending a zero byte multiplies
 * it by x^8. ISA-L has no call for this. */
#define POLYNOMIAL 0x82F63B78U
#define X_TO_THE(power) (0x80000000U >> (power))

static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    /* Masks, since a branch on these bits would be a guess each time. */
    for (int power = 0; power < 32; power++, a <<= 1) {
        product ^= b & -(a >> 31);
        b = b >> 1 ^ (POLYNOMIAL & -(b & 1));
    }
    return product;
}

static uint32_t zero_bytes_factor[64]; /* [n] appends 2^n zero bytes */

__attribute__((constructor)) static void compute_factors(void)
{
    zero_bytes_factor[0] = X_TO_THE(8);
    for (size_t n = 1; n < COUNT_OF(zero_bytes_factor); n++)
        zero_bytes_factor[n] = multiply(zero_bytes_factor[n - 1], zero_bytes_factor[n - 1]);
}

uint32_t crc32c_share(uint32_t crc, uint64_t following)
{
    for (; following; following &= following - 1)
        crc = multiply(crc, zero_bytes_factor[__builtin_ctzll(following)]);
    return crc;
}

uint32_t crc32c_repeat(uint32_t crc, uint64_t size, uint64_t count)
{
    uint32_t whole = 0;
    for (; count; count >>= 1, size *= 2) {
        if (count & 1)
            whole = crc32c_join(whole, crc, size);
        crc = crc32c_join(crc, crc, size);
    }
    return whole;
}
