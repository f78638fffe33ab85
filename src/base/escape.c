#include "base/escape.h"

#include <ctype.h>
#include <stdio.h>
#include <unictype.h>
#include <unistr.h>

/* The bytes in the printable character that starts the text, or 0. */
static size_t printable_length(struct span text)
{
    uint8_t first = (uint8_t)text.data[0];
    if (first < 0x80)
        return first >= ' ' && first != 0x7F;
    ucs4_t character;
    int length = u8_mbtoucr(&character, (const uint8_t *)text.data, text.size);
    /* One that turns the direction of writing would disguise all that follows it. */
    bool is_control = character < 0xA0 || uc_is_property_bidi_control(character);
    bool barred_from_xml = character == 0xFFFE || character == 0xFFFF;
    return length < 0 || is_control || barred_from_xml ? 0 : (size_t)length;
}

static bool is_markup(enum escape_style style)
{
    return style == ESCAPE_XML || style == ESCAPE_HTML;
}

/* Nearly every byte of a real name is one of these, and stands for itself in any style. */
static const bool is_ordinary[256] = {
    ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['a' ... 'z'] = true, ['_'] = true, [':'] = true};

static bool is_special(char byte, bool first, enum escape_style style)
{
    if (style == ESCAPE_URL)
        return !is_ordinary[(uint8_t)byte] && !strchr("./-", byte);
    switch (byte) {
    case '\\':
        return style != ESCAPE_TERMINAL && style != ESCAPE_HTML;
    case '"':
        return style == ESCAPE_QUOTED || is_markup(style);
    case '<':
    case '>':
    case '&':
        return is_markup(style);
    case '%':
    case '/':
        return style == ESCAPE_PATH;
    case '.':
        return first && style == ESCAPE_PATH;
    case '-':
    case '=':
    case '+':
    case '@':
        return first && (style == ESCAPE_PATH || style == ESCAPE_NAME);
    default:
        return false;
    }
}

struct replacement {
    char text[8];
};

static struct replacement replace(uint8_t byte, enum escape_style style)
{
    static const char lower[] = "0123456789abcdef";
    static const char upper[] = "0123456789ABCDEF";
    if (style == ESCAPE_PATH || style == ESCAPE_URL)
        return (struct replacement){{'%', upper[byte >> 4], upper[byte & 15]}};
    if (style == ESCAPE_HTML && byte == '\n')
        return (struct replacement){"\n"};
    if (is_markup(style) && byte && strchr("\"<>&", byte))
        return (struct replacement){{'&', '#', 'x', lower[byte >> 4], lower[byte & 15], ';'}};
    if (byte == '\t' || byte == '\n')
        return (struct replacement){{'\\', byte == '\t' ? 't' : 'n'}};
    if (byte == '\\' || byte == '"')
        return (struct replacement){{'\\', (char)byte}};
    return (struct replacement){{'\\', 'x', lower[byte >> 4], lower[byte & 15]}};
}

/* The bytes at `at` that stand for themselves: one character, or 0. */
static inline size_t plain_length(struct span text, size_t at, enum escape_style style)
{
    return is_special(text.data[at], at == 0, style) ? 0 : printable_length(span_from(text, at));
}

void escape(struct buffer *out, struct span text, enum escape_style style)
{
    size_t copied = 0;
    for (size_t at = 0; at < text.size;) {
        if (is_ordinary[(uint8_t)text.data[at]]) {
            at++;
            continue;
        }
        size_t length = plain_length(text, at, style);
        if (length) {
            at += length;
            continue;
        }
        buffer_add(out, text.data + copied, at - copied);
        buffer_add_text(out, replace((uint8_t)text.data[at], style).text);
        copied = ++at;
    }
    buffer_add_span(out, span_from(text, copied));
}

void escape_into(char *out, size_t size, struct span text, enum escape_style style)
{
    size_t used = 0;
    for (size_t at = 0; at < text.size;) {
        size_t length = plain_length(text, at, style);
        struct replacement replacement = replace((uint8_t)text.data[at], style);
        struct span next =
            length ? (struct span){text.data + at, length} : span_of(replacement.text);
        if (used + next.size + sizeof "..." > size) {
            memcpy(out + used, "...", sizeof "...");
            return;
        }
        memcpy(out + used, next.data, next.size);
        used += next.size;
        at += MAX(length, 1);
    }
    out[used] = '\0';
}

struct shown show(struct span name)
{
    struct shown shown;
    escape_into(shown.text, sizeof shown.text, name, ESCAPE_TERMINAL);
    return shown;
}

size_t cut_between_characters(struct span text, size_t limit)
{
    if (text.size <= limit)
        return text.size;
    for (size_t back = 0; back < 4 && back <= limit; back++)
        if (((uint8_t)text.data[limit - back] & 0xC0) != 0x80)
            return limit - back;
    return limit;
}

static bool needs_quotes(struct span word)
{
    for (size_t i = 0; i < word.size; i++)
        if (!isalnum((uint8_t)word.data[i]) && !strchr("_./+,:@%=-", word.data[i]))
            return true;
    return span_starts_with(word, "="); /* zsh would look for a command */
}

void add_shell_word(struct buffer *out, struct buffer *word)
{
    const char *quote = needs_quotes(buffer_span(word)) ? "'" : "";
    buffer_printf(out, " %s", quote);
    for (size_t i = 0; i < word->size; i++) {
        if (word->data[i] == '\'')
            buffer_add_text(out, "'\\'");
        buffer_add_char(out, word->data[i]);
    }
    buffer_add_text(out, quote);
    out->failed |= word->failed;
    word->size = 0;
}
