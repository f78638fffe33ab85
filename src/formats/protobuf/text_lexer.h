/* The tokens of protobuf's text format. Like the reader under it, a lexer remembers a failure. */
#pragma once

#include "io/reader.h"

#define LEXER_END (-1)

struct lexer {
    struct reader reader;
    uint64_t at;
    uint64_t line;
};

/* Skips a UTF-8 byte order mark. */
struct lexer lexer_on(const struct source *source, struct error *error);
void lexer_free(struct lexer *lexer);

/* The first character of the next token, past spaces and comments. LEXER_END after a failure too.
 */
int lexer_peek(struct lexer *lexer);

/* Takes the next token if it is that punctuation. */
bool lexer_accept(struct lexer *lexer, char punctuation);

/* A name or a number, with its sign. */
struct word {
    char text[256];
};
bool lexer_word(struct lexer *lexer, struct word *word);

/* Appends the bytes of one or more adjacent quoted strings. */
bool lexer_string(struct lexer *lexer, struct buffer *out);

/* Fails with the file, the line and what was expected there. Returns false. */
bool lexer_expected(struct lexer *lexer, const char *what);
