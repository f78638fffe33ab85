#include "model/names/natural.h"

/* TOKEN_MARK for the bytes that are left out. */
static const uint8_t kinds_of_bytes[256] = {['0' ... '9'] = TOKEN_NUMBER,
                                            ['A' ... 'Z'] = TOKEN_WORD,
                                            ['a' ... 'z'] = TOKEN_WORD,
                                            [0x80 ... 0xFF] = TOKEN_WORD};

static enum token_kind kind_at(struct span name, size_t at)
{
    return at < name.size ? kinds_of_bytes[(uint8_t)name.data[at]] : TOKEN_MARK;
}

struct name_token first_token(struct span name)
{
    bool is_counter = kind_at(name, 1) == TOKEN_NUMBER && name.data[0] == '_';
    enum token_kind kind = is_counter ? TOKEN_NUMBER : kind_at(name, 0);
    size_t size = 1;
    while (kind != TOKEN_MARK && kind_at(name, size) == kind)
        size++;
    return (struct name_token){.text = span_head(name, size),
                               .kind = is_counter ? TOKEN_COUNTER : kind};
}

static bool is_token_start(struct span name, size_t at)
{
    enum token_kind kind = kind_at(name, at);
    if (!at || kind == TOKEN_MARK)
        return true;
    return kind != kind_at(name, at - 1) && (kind != TOKEN_NUMBER || name.data[at - 1] != '_');
}

size_t shared_tokens_size(struct span a, struct span b)
{
    size_t shorter = MIN(a.size, b.size);
    size_t size = 0;
    while (size + sizeof(uint64_t) <= shorter &&
           memcmp(a.data + size, b.data + size, sizeof(uint64_t)) == 0)
        size += sizeof(uint64_t);
    while (size < shorter && a.data[size] == b.data[size])
        size++;
    while (!is_token_start(a, size) || !is_token_start(b, size))
        size--;
    return size;
}

static bool are_numbers(struct name_token a, struct name_token b)
{
    return a.kind == b.kind && (a.kind == TOKEN_NUMBER || a.kind == TOKEN_COUNTER);
}

int natural_compare(struct span a, struct span b)
{
    size_t shared = shared_tokens_size(a, b);
    struct name_token first = first_token(span_from(a, shared));
    struct name_token second = first_token(span_from(b, shared));
    if (are_numbers(first, second) && first.text.size != second.text.size)
        return ORDER(first.text.size, second.text.size);
    return span_compare(first.text, second.text);
}

int natural_order(const void *a, const void *b)
{
    return natural_compare(*(const struct span *)a, *(const struct span *)b);
}

int pattern_compare(struct span a, struct span b)
{
    while (a.size || b.size) {
        struct name_token first = first_token(a);
        struct name_token second = first_token(b);
        int order = are_numbers(first, second) ? 0 : span_compare(first.text, second.text);
        if (order)
            return order;
        a = span_from(a, first.text.size);
        b = span_from(b, second.text.size);
    }
    return 0;
}
