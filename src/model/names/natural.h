/* Names as a person reads them: words, numbers and marks. */
#pragma once

#include "base/span.h"

enum token_kind {
    TOKEN_MARK, /* one byte, or nothing at the end of the name */
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_COUNTER, /* "_12", as frameworks add to make a name unique */
};

struct name_token {
    struct span text;
    enum token_kind kind;
};

struct name_token first_token(struct span name);

/* The size of the whole tokens that both names start with. */
size_t shared_tokens_size(struct span a, struct span b);

/* Takes numbers for numbers: "layer2" comes before "layer10". */
int natural_compare(struct span a, struct span b);

/* The same for qsort, over spans or structs that begin with one. */
int natural_order(const void *a, const void *b);

/* 0 if two names are the same but for their numbers. Such names then sort as neighbours. */
int pattern_compare(struct span a, struct span b);

/* TensorFlow's scopes end at slashes, and PyTorch's at dots. */
static inline bool ends_scope(char byte)
{
    return byte == '/' || byte == '.';
}

/* The name up to and with its last slash or dot; nothing if it has none. */
static inline struct span scope_prefix(struct span name)
{
    while (name.size && !ends_scope(name.data[name.size - 1]))
        name.size--;
    return name;
}
