#include "formats/tensorflow/check/name_list.h"

#include "base/escape.h"

void name_list_add(struct name_list *list, struct span name)
{
    for (size_t i = 0; i < list->count; i++)
        if (span_equal(list->names[i], name))
            return;
    if (list->count == MOST_NAMES_SHOWN)
        list->has_more = true;
    else
        list->names[list->count++] = name;
}

struct listed_names name_list_text(const struct name_list *list)
{
    struct listed_names listed = {""};
    char *end = listed.text;
    for (size_t i = 0; i < list->count; i++) {
        end = stpcpy(end, i ? ", " : "");
        escape_into(end, LONGEST_NAME_SHOWN, list->names[i], ESCAPE_TERMINAL);
        end += strlen(end);
    }
    stpcpy(end, list->has_more ? " and more" : "");
    return listed;
}
