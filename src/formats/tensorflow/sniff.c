#include "formats/tensorflow/sniff.h"

#include "formats/foreign.h"
#include "formats/protobuf/text_lexer.h"
#include "formats/registry.h"
#include "formats/tensorflow/checkpoint/table.h"
#include "formats/tensorflow/fields.h"

/* The first field, even if it runs past the end, so that a truncated file is still recognised. */
static bool first_field(struct wire message, struct field *field)
{
    uint64_t tag;
    if (!wire_varint(&message, &tag) || !wire_varint(&message, &field->value))
        return false;
    field->tag = (uint32_t)tag;
    field->body = message;
    if (field_type(field) == WIRE_BYTES)
        field->body.end = message.at + MIN(field->value, wire_size(message));
    return true;
}

/* A node's second field is the name of an op. That of a MetaInfoDef is a list, in binary. */
static enum content_kind guess_from_field_one(struct wire message, struct wire body)
{
    struct field field;
    for (int i = 0; i < 16 && wire_size(body); i++) {
        if (!first_field(body, &field) || field_number(&field) > 8 ||
            (field_type(&field) != WIRE_BYTES && field.tag != VARINT_TAG(7)))
            return CONTENT_OTHER;
        if (field.tag == BYTES_TAG(NODE_OP) && wire_size(field.body)) {
            const char *first = reader_view(body.reader, field.body.at, 1);
            if (first && *first != '\n')
                return *first >= 'A' && *first <= 'z' ? CONTENT_GRAPH : CONTENT_OTHER;
            return CONTENT_META_GRAPH;
        }
        body.at = field_type(&field) == WIRE_BYTES ? field.body.end : field.body.at;
    }
    message.at = body.end;
    bool more_follows = first_field(message, &field) && field_type(&field) == WIRE_BYTES &&
                        field_number(&field) > META_GRAPH_INFO &&
                        field_number(&field) <= META_GRAPH_OBJECTS;
    return more_follows ? CONTENT_META_GRAPH : CONTENT_OTHER;
}

static enum content_kind guess_binary(struct wire message, int depth)
{
    struct field field;
    if (depth > 2 || !first_field(message, &field))
        return CONTENT_OTHER;
    switch (field.tag) {
    case VARINT_TAG(SAVED_MODEL_SCHEMA_VERSION):
        message = field.body;
        bool plausible = field.value == 1 &&
                         (!wire_size(message) || (first_field(message, &field) &&
                                                  field.tag == BYTES_TAG(SAVED_MODEL_META_GRAPH)));
        return plausible ? CONTENT_SAVED_MODEL : CONTENT_OTHER;
    case BYTES_TAG(1):
        return guess_from_field_one(message, field.body);
    case BYTES_TAG(2): {
        /* With the first field left out, each kind starts with the next smaller one. */
        enum content_kind inner = guess_binary(field.body, depth + 1);
        if (inner == CONTENT_GRAPH)
            return CONTENT_META_GRAPH;
        return inner == CONTENT_META_GRAPH ? CONTENT_SAVED_MODEL : CONTENT_OTHER;
    }
    case BYTES_TAG(GRAPH_VERSIONS):
        message.at = field.body.end;
        return guess_binary(message, depth + 1) == CONTENT_GRAPH ? CONTENT_GRAPH : CONTENT_OTHER;
    default:
        return CONTENT_OTHER;
    }
}

static enum content_kind guess_text(struct lexer *lexer)
{
    static const char *const first_names[][8] = {
        [CONTENT_STATE_FILE] = {"model_checkpoint_path", "all_model_checkpoint_paths"},
        [CONTENT_SAVED_MODEL] = {"saved_model_schema_version", "meta_graphs"},
        [CONTENT_META_GRAPH] = {"meta_info_def", "graph_def", "saver_def", "collection_def",
                                "signature_def"},
        [CONTENT_GRAPH] = {"node", "library", "versions"},
    };
    struct word name;
    if (!lexer_word(lexer, &name) ||
        !(lexer_accept(lexer, ':') || lexer_accept(lexer, '{') || lexer_accept(lexer, '<')))
        return CONTENT_OTHER;
    for (size_t kind = 0; kind < COUNT_OF(first_names); kind++)
        if (span_among(span_of(name.text), first_names[kind]))
            return (enum content_kind)kind;
    return CONTENT_OTHER;
}

static bool note_table_kind(void *kind, struct span key, struct wire value)
{
    const char *first = wire_size(value) ? reader_view(value.reader, value.at, 1) : NULL;
    if (!key.size && first && *first == BYTES_TAG(V1_CONTENTS))
        *(enum content_kind *)kind = CONTENT_V1_CHECKPOINT;
    return false;
}

/* A table too damaged to tell counts as an index, whose reader will say what is wrong. */
static bool guess_table(const struct source *source, enum content_kind *kind, struct error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    struct table table;
    *kind = CONTENT_BUNDLE_INDEX;
    return (table_open(&table, source, false, &arena, error) &&
            table_visit_block(&table, 0, note_table_kind, kind, &arena, error)) ||
           error_is_permanent(error);
}

bool sniff(const struct source *source, struct content *content, struct error *error)
{
    char bytes[FOREIGN_HEAD_SIZE];
    struct span head = {bytes, MIN(source->size, sizeof bytes)};
    bool is_table;
    *content = (struct content){0};
    if (!table_has_footer(source, &is_table, error) ||
        !source_read_step(source, 0, bytes, head.size, error))
        return false;
    if (is_table)
        return guess_table(source, &content->kind, error);
    if (span_starts_with(head, "\x83\xAF\x70\xD1\x0D\x88\x4A\x3F")) {
        content->kind = CONTENT_CHUNKED_SAVED_MODEL;
        return true;
    }

    AUTO(reader_free) struct reader reader = reader_on(source, error);
    content->kind = guess_binary(wire_on(&reader, whole_of(source)), 0);
    if (reader.failed && !error_is_permanent(error))
        return false;
    if (content->kind != CONTENT_OTHER)
        return true;

    AUTO(lexer_free) struct lexer lexer = lexer_on(source, error);
    content->kind = guess_text(&lexer);
    content->is_text = content->kind != CONTENT_OTHER;
    if (!content->is_text)
        content->foreign = formats_name_misplaced(head);
    return !lexer.reader.failed || error_is_permanent(error);
}

bool refuse_content(const struct source *source, const struct content *content, const char *wanted,
                    struct error *error)
{
    static const char *const names[] = {
        [CONTENT_BUNDLE_INDEX] = "a checkpoint's index",
        [CONTENT_V1_CHECKPOINT] = "a V1 checkpoint",
        [CONTENT_STATE_FILE] = "a checkpoint state file",
        [CONTENT_SAVED_MODEL] = "a SavedModel",
        [CONTENT_CHUNKED_SAVED_MODEL] = "a chunked SavedModel",
        [CONTENT_META_GRAPH] = "a meta graph",
        [CONTENT_GRAPH] = "a graph",
    };
    if (content->kind == CONTENT_OTHER)
        return refuse_foreign(source->path, content->foreign, wanted, error);
    return fail(error, ERROR_UNSUPPORTED, "%s is %s, not %s; open it on its own", source->path,
                names[content->kind], wanted);
}
