#include "formats/tensorflow/checkpoint/shard_name.h"

unsigned strip_shard_suffix(struct span *name)
{
    static const char pattern[] = "-*****-of-#####";
    size_t size = sizeof pattern - 1;
    if (name->size < size)
        return 0;
    const char *suffix = name->data + name->size - size;
    unsigned count = 0;
    for (size_t i = 0; i < size; i++) {
        bool is_digit = suffix[i] >= '0' && suffix[i] <= '9';
        bool matches = pattern[i] == '#'   ? is_digit
                       : pattern[i] == '*' ? is_digit || suffix[i] == '?'
                                           : suffix[i] == pattern[i];
        if (!matches)
            return 0;
        if (pattern[i] == '#')
            count = count * 10 + (unsigned)(suffix[i] - '0');
    }
    if (count)
        name->size -= size;
    return count;
}
