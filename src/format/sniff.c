#include "format/sniff.h"

#include "base/crc32c.h"
#include "format/fields.h"
#include "format/table.h"
#include "format/text_lexer.h"

#define HEAD_SIZE 512

#define UNPACK_IT "unpack it and open the folder inside"
#define CONVERT_IT "load it in Keras and call model.export(), or "

static const struct {
    size_t offset;
    struct span magic;
    const char *meaning;
} magics[] = {
#define MAGIC(offset, bytes, meaning)                                                              \
    {                                                                                              \
        offset, {bytes, sizeof(bytes) - 1}, meaning                                                \
    }
    MAGIC(0, "\x1F\x8B", "a gzip archive; " UNPACK_IT " (tar xzf)"),
    MAGIC(0, "BZh", "a bzip2 archive; " UNPACK_IT " (tar xjf)"),
    MAGIC(0,
          "\xFD"
          "7zXZ",
          "an xz archive; " UNPACK_IT " (tar xJf)"),
    MAGIC(0, "\x28\xB5\x2F\xFD", "a zstd archive; " UNPACK_IT " (tar xf)"),
    MAGIC(0, "7z\xBC\xAF", "a 7-Zip archive; " UNPACK_IT),
    MAGIC(257, "ustar", "a tar archive; " UNPACK_IT " (tar xf)"),
    MAGIC(0, "PK\3\4",
          "a zip archive, as .keras and PyTorch files are too; unzip it if it holds a "
          "SavedModel, or for .keras load it in Keras and call model.export()"),
    MAGIC(0, "PK\5\6", "an empty zip archive; " COPY_AGAIN),
    MAGIC(0, "\x89HDF\r\n", "an HDF5 file, such as a Keras .h5; " CONVERT_IT "browse it with h5ls"),
    MAGIC(4, "TFL3",
          "a TFLite model; open the SavedModel that it was converted from, or use Netron"),
    MAGIC(0, "\x93NUMPY", "a NumPy array, not a model; read it with numpy.load"),
    MAGIC(8, "{\"", "a safetensors file; read it with the safetensors library"),
    MAGIC(0, "GGUF", "a GGUF model, not a TensorFlow one; read it with llama.cpp's tools"),
    MAGIC(0, "\x80\2", "a Python pickle, such as an old PyTorch model; open it with what wrote it"),
    MAGIC(0, "\x80\3", "a Python pickle; open it with what wrote it"),
    MAGIC(0, "\x80\4", "a Python pickle; open it with what wrote it"),
    MAGIC(0, "\x80\5", "a Python pickle; open it with what wrote it"),
    MAGIC(0, "/annex/objects/", "a git-annex pointer; run git annex get"),
    MAGIC(0, "\xFF\xFE", "UTF-16 text; save it as UTF-8 (iconv -f UTF-16 -t UTF-8)"),
    MAGIC(0, "\xFE\xFF", "UTF-16 text; save it as UTF-8 (iconv -f UTF-16 -t UTF-8)"),
#undef MAGIC
};

static bool is_tfrecord(struct span head)
{
    uint32_t stored;
    if (head.size < 12)
        return false;
    memcpy(&stored, head.data + 8, sizeof stored);
    return stored == crc32c_mask(crc32c(0, head.data, 8));
}

static struct fault name_foreign(struct span head)
{
    static const char zeros[HEAD_SIZE];
    if (!head.size)
        return (struct fault){ERROR_DAMAGED, "an empty file; " COPY_AGAIN};
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (span_equal(span_head(span_from(head, magics[i].offset), magics[i].magic.size),
                       magics[i].magic))
            return (struct fault){ERROR_UNSUPPORTED, magics[i].meaning};
    if (memcmp(head.data, zeros, head.size) == 0)
        return (struct fault){ERROR_DAMAGED,
                              "blank: it starts with nothing but zeros; " COPY_AGAIN};
    if (is_tfrecord(head))
        return (struct fault){ERROR_UNSUPPORTED, "a TFRecord file, such as a data set or a "
                                                 "TensorBoard log; open the model beside it"};
    if (head.size > 3 && head.data[0] == 8 && head.data[1] >= 3 && head.data[1] < 32 &&
        (head.data[2] == 0x12 || head.data[2] == 0x3A))
        return (struct fault){ERROR_UNSUPPORTED, "an ONNX model, not a TensorFlow one; use Netron"};

    while (head.size && head.data[0] && strchr(" \t\r\n\xEF\xBB\xBF", head.data[0]))
        head = span_from(head, 1);
    if (span_starts_with(head, "version https://git-lfs"))
        return (struct fault){ERROR_LFS_POINTER, "a Git LFS pointer; run git lfs pull"};
    if (span_starts_with(head, "<"))
        return (struct fault){ERROR_UNSUPPORTED,
                              "an HTML or XML page, so the download fetched a web "
                              "page; download the raw file instead"};
    if (span_starts_with(head, "{"))
        return (struct fault){ERROR_UNSUPPORTED,
                              "JSON, such as a TensorFlow.js or Keras model.json; "
                              "open the SavedModel that it was made from"};
    return (struct fault){0};
}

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
    char bytes[HEAD_SIZE];
    struct span head = {bytes, MIN(source->size, sizeof bytes)};
    bool is_table;
    *content = (struct content){0};
    if (!table_has_footer(source, &is_table, error) ||
        !source_read(source, 0, bytes, head.size, error))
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
        content->foreign = name_foreign(head);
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
    if (content->foreign.message)
        return fail(error, content->foreign.code, "%s is %s", source->path,
                    content->foreign.message);
    if (content->kind != CONTENT_OTHER)
        return fail(error, ERROR_UNSUPPORTED, "%s is %s, not %s; open it on its own", source->path,
                    names[content->kind], wanted);
    return fail(error, ERROR_UNSUPPORTED,
                "%s is not %s: its format is unknown, or it is damaged or truncated; check it with "
                "file(1), or " COPY_AGAIN,
                source->path, wanted);
}
