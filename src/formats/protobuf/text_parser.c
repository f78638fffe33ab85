#include "formats/protobuf/text_parser.h"

#include "base/limits.h"
#include "formats/protobuf/message.h"
#include "formats/protobuf/text_lexer.h"
#include "formats/protobuf/wire.h"

#include <errno.h>
#include <locale.h>
#include <math.h>

/* A length is known only once its content is written, so it takes a fixed five bytes. */
#define LENGTH_BYTES 5

struct parser {
    const struct text_dialect *dialect; /* or NULL */
    struct lexer lexer;
    struct buffer out;
    locale_t c_locale;
    int depth;
    struct arena *arena; /* for the names in flaws; NULL if those are not wanted */
    struct buffer flaws;
};

static void parser_free(struct parser *parser)
{
    lexer_free(&parser->lexer);
    buffer_free(&parser->out);
    buffer_free(&parser->flaws);
    if (parser->c_locale)
        freelocale(parser->c_locale);
}

static bool note_flaw(struct parser *parser, const char *what, const char *name, bool loses_value)
{
    struct reader *reader = &parser->lexer.reader;
    if (!parser->arena)
        return true;
    if (BUFFER_COUNT(&parser->flaws, struct text_flaw) == LIMIT_ENTRIES)
        return reader_over_limit(reader, LIMIT_ENTRIES, "unknown fields");
    struct text_flaw flaw = {parser->out.size, parser->lexer.line, what,
                             arena_copy(parser->arena, span_of(name), reader->error), loses_value};
    BUFFER_PUSH(&parser->flaws, flaw);
    return reader_require(reader, flaw.name);
}

static size_t begin_bytes(struct buffer *out, uint32_t number)
{
    buffer_add_varint(out, BYTES_TAG(number));
    buffer_add_repeated(out, 0, LENGTH_BYTES);
    return out->size;
}

static bool end_bytes(struct parser *parser, size_t start)
{
    struct buffer *out = &parser->out;
    struct reader *reader = &parser->lexer.reader;
    if (out->size > LIMIT_GRAPH_BYTES)
        return reader_over_limit(reader, LIMIT_GRAPH_BYTES, "bytes of graph");
    if (!reader_require(reader, buffer_ok(out, reader->error)))
        return false;
    size_t size = out->size - start;
    for (size_t i = 0; i < LENGTH_BYTES; i++, size >>= 7)
        out->data[start - LENGTH_BYTES + i] =
            (char)((size & 0x7F) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
    return true;
}

static bool parse_integer(const char *text, const ProtobufCFieldDescriptor *field, uint64_t *value)
{
    bool is_unsigned =
        field->type == PROTOBUF_C_TYPE_UINT32 || field->type == PROTOBUF_C_TYPE_UINT64;
    char *end;
    errno = 0;
    *value = is_unsigned ? strtoull(text, &end, 0) : (uint64_t)strtoll(text, &end, 0);
    if (errno || *end || (is_unsigned && text[0] == '-'))
        return false;
    if (field->type == PROTOBUF_C_TYPE_UINT32)
        return *value <= UINT32_MAX;
    return is_unsigned || field->type == PROTOBUF_C_TYPE_INT64 ||
           (int64_t)*value == (int32_t)*value;
}

static bool parse_bool(const char *text, uint64_t *value)
{
    *value = span_among(span_of(text), (const char *[]){"true", "True", "t", "1", NULL});
    return *value || span_among(span_of(text), (const char *[]){"false", "False", "f", "0", NULL});
}

/* A float is rounded through double, as protobuf does it. */
static bool parse_real(const char *text, bool is_float, locale_t c_locale, uint64_t *bits)
{
    char *end;
    double wide = strtod_l(text, &end, c_locale);
    float narrow = (float)wide;
    *bits = 0;
    memcpy(bits, is_float ? (void *)&narrow : &wide, is_float ? sizeof narrow : sizeof wide);
    return end != text && span_among(span_of(end), (const char *[]){"", "f", "F", NULL});
}

static bool parse_number(struct parser *parser, const ProtobufCFieldDescriptor *field)
{
    struct word word;
    if (!lexer_word(&parser->lexer, &word))
        return false;
    enum wire_type type = wire_type_of(field);
    uint64_t value;
    if (type != WIRE_VARINT) {
        if (!parse_real(word.text, type == WIRE_FIXED32, parser->c_locale, &value))
            return lexer_expected(&parser->lexer, "a number");
    } else if (field->type == PROTOBUF_C_TYPE_BOOL) {
        if (!parse_bool(word.text, &value))
            return lexer_expected(&parser->lexer, "true or false");
    } else if (!parse_integer(word.text, field, &value)) {
        if (field->type != PROTOBUF_C_TYPE_ENUM)
            return lexer_expected(&parser->lexer, "an integer that fits its field");
        const ProtobufCEnumValue *named =
            protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, word.text);
        if (!named)
            return note_flaw(parser, "the unknown value ", word.text, true);
        value = (uint64_t)named->value;
    }
    buffer_add_varint(&parser->out, WIRE_TAG(field->id, type));
    if (type == WIRE_VARINT)
        buffer_add_varint(&parser->out, value);
    else
        buffer_add_integer(&parser->out, value, type == WIRE_FIXED32 ? 4 : 8);
    return true;
}

static bool parse_fields(struct parser *parser, const ProtobufCMessageDescriptor *type, int closer);

static bool parse_message(struct parser *parser, uint32_t number,
                          const ProtobufCMessageDescriptor *type)
{
    struct lexer *lexer = &parser->lexer;
    bool angled = lexer_accept(lexer, '<');
    if (!angled && !lexer_accept(lexer, '{'))
        return lexer_expected(lexer, "{");
    if (++parser->depth >= LIMIT_NESTING)
        return reader_over_limit(&lexer->reader, LIMIT_NESTING, "levels of nesting");
    size_t start = begin_bytes(&parser->out, number);
    bool parsed = parse_fields(parser, type, angled ? '>' : '}');
    parser->depth--;
    return parsed && end_bytes(parser, start);
}

static bool skip_value(struct parser *parser)
{
    size_t size = parser->out.size;
    struct word word;
    int next = lexer_peek(&parser->lexer);
    bool skipped = next == '{' || next == '<'    ? parse_message(parser, 1, NULL)
                   : next == '"' || next == '\'' ? lexer_string(&parser->lexer, &parser->out)
                                                 : lexer_word(&parser->lexer, &word);
    parser->out.size = size;
    return skipped;
}

static bool parse_value(struct parser *parser, const ProtobufCFieldDescriptor *field)
{
    if (!field)
        return skip_value(parser);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return parse_message(parser, field->id, field->descriptor);
    if (field->type != PROTOBUF_C_TYPE_BYTES)
        return parse_number(parser, field);
    size_t start = begin_bytes(&parser->out, field->id);
    return lexer_string(&parser->lexer, &parser->out) && end_bytes(parser, start);
}

/* One value, or a list of them in brackets. */
static bool parse_values(struct parser *parser, const ProtobufCFieldDescriptor *field)
{
    struct lexer *lexer = &parser->lexer;
    if (!lexer_accept(lexer, '['))
        return parse_value(parser, field);
    if (lexer_accept(lexer, ']'))
        return true;
    do {
        if (!parse_value(parser, field))
            return false;
    } while (lexer_accept(lexer, ','));
    return lexer_accept(lexer, ']') || lexer_expected(lexer, "]");
}

/* After the bracket of "[type.googleapis.com/NAME] { ... }", which spells out an Any. */
static bool parse_bracketed(struct parser *parser, const ProtobufCMessageDescriptor *type)
{
    struct word url;
    if (!lexer_word(&parser->lexer, &url) || !lexer_accept(&parser->lexer, ']'))
        return lexer_expected(&parser->lexer, "]");
    lexer_accept(&parser->lexer, ':');
    if (!parser->dialect || type != parser->dialect->any)
        return skip_value(parser);
    size_t start = begin_bytes(&parser->out, ANY_TYPE_URL);
    buffer_add_text(&parser->out, url.text);
    return end_bytes(parser, start) &&
           parse_message(parser, ANY_VALUE, parser->dialect->type_for_url(span_of(url.text)));
}

/* `seen` has a bit for each field of the type. */
static bool parse_field(struct parser *parser, const ProtobufCMessageDescriptor *type,
                        uint64_t *seen)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer_accept(lexer, '['))
        return parse_bracketed(parser, type);
    struct word name;
    if (!lexer_word(lexer, &name))
        return false;
    if (!lexer_accept(lexer, ':')) {
        int next = lexer_peek(lexer);
        if (next != '{' && next != '<' && next != '[')
            return lexer_expected(lexer, ": or { after a field's name");
    }
    const ProtobufCFieldDescriptor *field =
        type ? protobuf_c_message_descriptor_get_field_by_name(type, name.text) : NULL;
    if (field && field->label != PROTOBUF_C_LABEL_REPEATED) {
        uint64_t bit = (uint64_t)1 << (field - type->fields);
        if (*seen & bit)
            note_flaw(parser, "a second value for ", name.text, false);
        *seen |= bit;
    } else if (!field && type) {
        note_flaw(parser, "the unknown field ", name.text, true);
    }
    return parse_values(parser, field);
}

/* A NULL type has no known fields. */
static bool parse_fields(struct parser *parser, const ProtobufCMessageDescriptor *type, int closer)
{
    struct lexer *lexer = &parser->lexer;
    uint64_t seen = 0;
    for (int next; (next = lexer_peek(lexer)) != closer;) {
        if (next == LEXER_END)
            return lexer_expected(lexer, closer == '}' ? "}" : ">");
        if (!parse_field(parser, type, &seen))
            return false;
        if (!lexer_accept(lexer, ','))
            lexer_accept(lexer, ';');
    }
    lexer->at++;
    return !lexer->reader.failed;
}

const struct source *text_parse_noting(const struct source *text,
                                       const ProtobufCMessageDescriptor *type,
                                       const struct text_dialect *dialect, struct text_flaws *flaws,
                                       struct arena *arena, struct error *error)
{
    AUTO(parser_free)
    struct parser parser = {
        .dialect = dialect,
        .lexer = lexer_on(text, error),
        .c_locale = newlocale(LC_ALL_MASK, "C", NULL),
        .arena = flaws ? arena : NULL,
    };
    if (!parser.c_locale) {
        (void)fail_memory(error);
        return NULL;
    }
    if (parser.lexer.at)
        note_flaw(&parser, "the byte order mark", "", false);
    if (!parse_fields(&parser, type, LEXER_END))
        return NULL;
    if (flaws) {
        flaws->count = BUFFER_COUNT(&parser.flaws, struct text_flaw);
        if (!(flaws->items = arena_adopt(arena, &parser.flaws, error)))
            return NULL;
    }
    size_t size = parser.out.size;
    const char *bytes = arena_adopt(arena, &parser.out, error);
    struct source *wire = bytes ? ARENA_NEW(arena, struct source, 1, error) : NULL;
    if (wire)
        *wire = source_in_memory((struct span){bytes, size}, text->path);
    return wire;
}

const struct text_flaw *text_flaw_within(const struct text_flaws *flaws, struct region region)
{
    size_t low = 0;
    for (size_t high = flaws->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (flaws->items[middle].offset < region.offset)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < flaws->count && flaws->items[low].offset <= region.offset + region.size; low++)
        if (flaws->items[low].loses_value)
            return &flaws->items[low];
    return NULL;
}
