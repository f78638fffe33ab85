/* The leading scope by which two saves of a model may differ: "stem/kernel" in a Keras file is
 * "cnn/stem/kernel" in its export. */
#pragma once

#include "base/span.h"

/* The names of a model's weights, in byte order: spans, or structs that begin with one. */
struct sorted_names {
    const void *items;
    size_t count;
    size_t item_size;
};

/* Each ends in a slash or a dot, or is empty. */
struct scopes {
    struct span a;
    struct span b;
};

#define NO_SCOPES ((struct scopes){.a = SPAN(""), .b = SPAN("")})

/* If no name is on both sides: the scopes, each shared by all the names of its side, without which
 * the most are. Otherwise, or if that does not help, none. */
struct scopes scopes_to_ignore(struct sorted_names a, struct sorted_names b);

/* The scope of A that has to become that of B for most names of the smaller side to agree. None, if
 * no such change does better than the names as they are. */
struct scopes scopes_of_most(struct sorted_names a, struct sorted_names b);

/* The name as it is, if it does not lie in the scope. */
static inline struct span without_scope(struct span name, struct span scope)
{
    return span_has_prefix(name, scope) ? span_from(name, scope.size) : name;
}
