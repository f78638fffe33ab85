#include "base/span.h"

#include <ctype.h>
#include <sys/auxv.h>

int span_order(const void *a, const void *b)
{
    return span_compare(*(const struct span *)a, *(const struct span *)b);
}

size_t span_lower_bound(struct span key, const void *items, size_t count, size_t item_size)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (span_order((const char *)items + middle * item_size, &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *span_search(struct span key, const void *items, size_t count, size_t item_size)
{
    size_t at = span_lower_bound(key, items, count, item_size);
    char *item = at < count ? (char *)items + at * item_size : NULL;
    return item && span_order(item, &key) == 0 ? item : NULL;
}

static uint64_t seed;

__attribute__((constructor)) static void take_seed(void)
{
    memcpy(&seed, (const void *)getauxval(AT_RANDOM), sizeof seed); // NOLINT(*-no-int-to-ptr)
}

static uint64_t mix(uint64_t value)
{
    unsigned __int128 product = (unsigned __int128)(value ^ seed) * 0x9E3779B97F4A7C15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t span_hash(struct span span, uint64_t salt)
{
    uint64_t hash = mix(salt) + span.size;
    uint64_t word;
    size_t at = 0;
    for (; at + sizeof word <= span.size; at += sizeof word) {
        memcpy(&word, span.data + at, sizeof word);
        hash = mix(hash ^ word);
    }
    for (word = 0; at < span.size; at++)
        word = word << 8 | (uint8_t)span.data[at];
    return mix(mix(hash ^ word));
}

struct span span_without_counter(struct span name)
{
    size_t end = name.size;
    while (end && isdigit((uint8_t)name.data[end - 1]))
        end--;
    bool counted = end && end < name.size && name.data[end - 1] == '_';
    return counted ? span_head(name, end - 1) : name;
}

bool span_to_decimal(struct span digits, uint64_t *number)
{
    *number = 0;
    if (!digits.size || digits.size > 19)
        return false;
    for (size_t i = 0; i < digits.size; i++) {
        if (digits.data[i] < '0' || digits.data[i] > '9')
            return false;
        *number = *number * 10 + (uint64_t)(digits.data[i] - '0');
    }
    return true;
}
