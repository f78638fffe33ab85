/* Keeps names from a model as plain text wherever they are shown. */
#pragma once

#include "base/buffer.h"

/* Every style escapes control characters, those of direction too, and bytes that are not UTF-8. */
enum escape_style {
    ESCAPE_TERMINAL, /* nothing more */
    ESCAPE_FIELD,    /* a TSV field: also backslashes */
    ESCAPE_NAME,     /* a name in a TSV field: also a start that a spreadsheet would evaluate */
    ESCAPE_QUOTED,   /* between double quotes: also backslashes and quotes */
    ESCAPE_XML,      /* as a field, and markup characters become references */
    ESCAPE_PATH,     /* one component of a path, with %XX */
    ESCAPE_HTML,     /* lines that are escaped already: only markup characters */
    ESCAPE_URL,      /* a relative path in a link, with %XX */
};

void escape(struct buffer *out, struct span text, enum escape_style style);

/* Into a C string of `size` bytes. What does not fit is cut between characters and ends in "...".
 */
void escape_into(char *out, size_t size, struct span text, enum escape_style style);

/* A name for a message: printf("%s", show(name).text). */
struct shown {
    char text[400];
};
struct shown show(struct span name);

/* The length of the longest start of the text, up to `limit`, that ends between characters. */
size_t cut_between_characters(struct span text, size_t limit);

/* Appends a space and the word, quoted for a shell if need be, and empties the word's buffer. */
void add_shell_word(struct buffer *out, struct buffer *word);
