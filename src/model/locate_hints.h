/* Says why a path gave no model, and what the user may have meant. Each refuse_ returns false. */
#pragma once

#include "format/sniff.h"

/* The most telling file seen in a directory. Starts zeroed. */
struct hints {
    int weight;
    const char *path;
    struct content content;
};

/* The path must outlive the hints. */
void hints_note_file(struct hints *hints, const char *path, const struct content *content);

/* Appends the n-th name of a list for a message, which shows only the first few. */
void hints_list_name(struct buffer *list, size_t n, const char *name);

/* `history` is what has been found out so far, as sentences; or empty. */
bool refuse_directory(const char *directory, const struct hints *hints, const char *history,
                      struct error *error);
bool refuse_missing(const char *path, struct error *error);
bool refuse_lone_shard(const char *path, struct error *error);
