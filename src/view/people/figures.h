/* Numbers for a person to read. */
#pragma once

#include "base/util.h"

struct figure {
    char text[32];
};

/* 1,234,567 */
struct figure group_digits(uint64_t number);

/* 999, 131k, 525M, 6.98B */
struct figure brief_count(uint64_t count);

/* 999 B, 16.1 GB */
struct figure brief_bytes(uint64_t count);

/* 0.0213, -1.23e-5, 1280 */
struct figure brief_real(double value);
