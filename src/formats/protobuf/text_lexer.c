#include "formats/protobuf/text_lexer.h"

#include <inttypes.h>
#include <unistr.h>

static int current(struct lexer *lexer)
{
    if (lexer->at >= lexer->reader.source->size || lexer->reader.failed)
        return LEXER_END;
    const char *byte = reader_view(&lexer->reader, lexer->at, 1);
    return byte ? (uint8_t)*byte : LEXER_END;
}

static bool is_among(int character, const char *set)
{
    return character > 0 && strchr(set, character);
}

struct lexer lexer_on(const struct source *source, struct error *error)
{
    struct lexer lexer = {.reader = reader_on(source, error), .line = 1};
    const char *start = source->size >= 3 ? reader_view(&lexer.reader, 0, 3) : NULL;
    if (start && memcmp(start, "\xEF\xBB\xBF", 3) == 0)
        lexer.at = 3;
    return lexer;
}

void lexer_free(struct lexer *lexer)
{
    reader_free(&lexer->reader);
}

bool lexer_expected(struct lexer *lexer, const char *what)
{
    const struct source *source = lexer->reader.source;
    if (!lexer->reader.failed)
        error_set(lexer->reader.error, ERROR_DAMAGED, "%s, line %" PRIu64 ": expected %s%s",
                  source->path, lexer->line, what,
                  lexer->at >= source->size ? ", but the file is truncated there; " COPY_AGAIN
                                            : "; mend that line or " COPY_AGAIN);
    lexer->reader.failed = true;
    return false;
}

int lexer_peek(struct lexer *lexer)
{
    for (bool in_comment = false;; lexer->at++) {
        int character = current(lexer);
        if (character == '\n')
            lexer->line++;
        if (character == '\n' || character == '#')
            in_comment = character == '#';
        else if (character == LEXER_END ||
                 (!in_comment && character != ' ' && !is_among(character, "\t\v\f\r")))
            return character;
    }
}

bool lexer_accept(struct lexer *lexer, char punctuation)
{
    bool found = lexer_peek(lexer) == punctuation;
    lexer->at += found;
    return found;
}

/* Its value, or more than any base if it is no digit. Independent of the locale. */
static unsigned digit_value(int character)
{
    if (character >= '0' && character <= '9')
        return (unsigned)(character - '0');
    int letter = character | 0x20;
    return letter >= 'a' && letter <= 'z' ? (unsigned)(letter - 'a' + 10) : 99;
}

bool lexer_word(struct lexer *lexer, struct word *word)
{
    size_t size = 0;
    if (lexer_accept(lexer, '-'))
        word->text[size++] = '-';
    for (int character = lexer_peek(lexer);
         digit_value(character) < 36 || is_among(character, "_.+-/"); character = current(lexer)) {
        if (size + 1 == sizeof word->text)
            return lexer_expected(lexer, "a shorter name or number");
        word->text[size++] = (char)character;
        lexer->at++;
    }
    word->text[size] = '\0';
    return size || lexer_expected(lexer, "a name or a number");
}

static bool take_digits(struct lexer *lexer, unsigned base, int least, int most, uint32_t *value)
{
    int count = 0;
    for (*value = 0; count < most && digit_value(current(lexer)) < base; count++, lexer->at++)
        *value = *value * base + digit_value(current(lexer));
    return count >= least;
}

/* After \u or \U. A character beyond the basic plane may be written as two surrogates. */
static bool take_character(struct lexer *lexer, int digits, struct buffer *out)
{
    uint32_t code;
    uint32_t low;
    if (!take_digits(lexer, 16, digits, digits, &code))
        return false;
    if (code >= 0xD800 && code < 0xDC00 && lexer_accept(lexer, '\\') && lexer_accept(lexer, 'u') &&
        take_digits(lexer, 16, 4, 4, &low))
        code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    uint8_t bytes[4];
    int size = u8_uctomb(bytes, code, sizeof bytes);
    buffer_add(out, bytes, (size_t)MAX(size, 0));
    return size > 0;
}

/* After a backslash. */
static bool take_escape(struct lexer *lexer, struct buffer *out)
{
    static const char letters[] = "abfnrtv\\'\"?";
    static const char meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    uint32_t value;
    if (!take_digits(lexer, 8, 1, 3, &value)) {
        int letter = current(lexer);
        lexer->at += letter != LEXER_END;
        if (letter == 'u' || letter == 'U')
            return take_character(lexer, letter == 'u' ? 4 : 8, out);
        if (is_among(letter, letters))
            value = (uint8_t)meanings[strchr(letters, letter) - letters];
        else if (!is_among(letter, "xX") || !take_digits(lexer, 16, 1, 2, &value))
            return false;
    }
    buffer_add_char(out, (char)value);
    return true;
}

bool lexer_string(struct lexer *lexer, struct buffer *out)
{
    if (!is_among(lexer_peek(lexer), "\"'"))
        return lexer_expected(lexer, "a quoted string");
    for (int quote; is_among(quote = lexer_peek(lexer), "\"'"); lexer->at++) {
        lexer->at++;
        for (int character; (character = current(lexer)) != quote;) {
            if (character == LEXER_END || character == '\n')
                return lexer_expected(lexer, "a closing quote");
            lexer->at++;
            if (character != '\\')
                buffer_add_char(out, (char)character);
            else if (!take_escape(lexer, out))
                return lexer_expected(lexer, "an escape after the backslash (write \\\\ for one)");
        }
    }
    return !lexer->reader.failed;
}
