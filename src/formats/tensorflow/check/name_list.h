/* Names for a message, which shows only the first few. */
#pragma once

#include "base/buffer.h"

#define MOST_NAMES_SHOWN 4
#define LONGEST_NAME_SHOWN 200

/* Starts zeroed. The names must outlive it. */
struct name_list {
    struct span names[MOST_NAMES_SHOWN];
    size_t count;
    bool has_more;
};

/* Unless it is there already. */
void name_list_add(struct name_list *list, struct span name);

struct listed_names {
    char text[MOST_NAMES_SHOWN * (LONGEST_NAME_SHOWN + sizeof ", ") + sizeof " and more"];
};

struct listed_names name_list_text(const struct name_list *list);
