#include "formats/foreign.h"

#include "base/crc32c.h"
#include "io/lfs.h"
#include "model/format.h"

#include <ctype.h>
#include <strings.h>

#define DECOMPRESS_IT(command) "; decompress it (" command ") and open the result"
#define CONVERT_IT ", which smfs does not read; open the model that it was converted from"
#define OF_TREES ", which holds trees and no tensors; open it with what wrote it"
#define PICKLE "a Python pickle, and not one of torch.save's; open it with what wrote it"
#define ZLIB                                                                                       \
    "a zlib stream, such as a pickle that joblib has compressed; open it with what wrote it"
#define NCNN "part of an ncnn model" CONVERT_IT
#define CAFFE "part of a Caffe model, which smfs does not read; convert it to ONNX"
#define UTF16 "UTF-16 text; save it as UTF-8 (iconv -f UTF-16 -t UTF-8)"

struct magic {
    size_t offset;
    struct span bytes;
    const char *meaning;
};

#define MAGIC(offset, bytes, meaning)                                                              \
    {                                                                                              \
        offset, {bytes, sizeof(bytes) - 1}, meaning                                                \
    }

static const struct magic unread[] = {
    MAGIC(0, "BZh", "compressed with bzip2" DECOMPRESS_IT("bzip2 -dk")),
    MAGIC(0, "\3757zXZ", "compressed with xz" DECOMPRESS_IT("xz -dk")),
    MAGIC(0, "\x28\xB5\x2F\xFD", "compressed with zstd" DECOMPRESS_IT("zstd -d")),
    MAGIC(0, "\x04\x22\x4D\x18", "compressed with LZ4" DECOMPRESS_IT("lz4 -d")),
    MAGIC(0, "7z\xBC\xAF", "a 7-Zip archive; unpack it (7z x)"),
    MAGIC(0, "Rar!\x1A", "a RAR archive; unpack it (unrar x)"),
    MAGIC(0, "\x1F\x9D", "compressed as .Z" DECOMPRESS_IT("gzip -dk")),
    MAGIC(0, "LZIP", "compressed with lzip" DECOMPRESS_IT("lzip -dk")),
    MAGIC(0, "\x5D\0\0", "compressed with LZMA" DECOMPRESS_IT("xz -dk")),
    MAGIC(0, "\x78\x5E", ZLIB),
    MAGIC(0, "\x78\x9C", ZLIB),
    MAGIC(0, "\x78\xDA", ZLIB),
    MAGIC(0, "07070", "a cpio archive; unpack it (cpio -id)"),
    MAGIC(0, "PAR1", "a Parquet table, not a model; open the model that was trained on it"),
    MAGIC(0, "\x0E\3\x13\1", "an HDF4 file; convert it to HDF5 (h4toh5)"),
    MAGIC(0, "7767517", NCNN),
    MAGIC(0, "\xDD\x85\x76\0", NCNN),
    MAGIC(0, "\x47\x6B\x30\x01", NCNN),
    MAGIC(0, "\x38\x4B\x0D\0", NCNN),
    MAGIC(0, "RKNN", "an RKNN model" CONVERT_IT),
    MAGIC(0, "binf", "an XGBoost model" OF_TREES),
    MAGIC(0, "{L\0\0\0\0\0\0\0\7learner", "an XGBoost model" OF_TREES),
    MAGIC(0, "{\"learner\":", "an XGBoost model" OF_TREES),
    MAGIC(0, "tree\nversion=", "a LightGBM model" OF_TREES),
    MAGIC(0, "CBM1", "a CatBoost model" OF_TREES),
    MAGIC(0, "outs:", "a DVC pointer; run dvc pull"),
    MAGIC(0, "lmgg", "a GGML model" CONVERT_IT),
    MAGIC(0, "tjgg", "a GGML model" CONVERT_IT),
    MAGIC(0, "ftrt", "a TensorRT engine" CONVERT_IT),
    MAGIC(0, "ptrt", "a TensorRT engine" CONVERT_IT),
    MAGIC(4, "ORTM", "an ONNX Runtime model (.ort)" CONVERT_IT),
    MAGIC(4, "PTMF", "a PyTorch mobile module" CONVERT_IT),
    MAGIC(4, "ET12", "an ExecuTorch program" CONVERT_IT),
    MAGIC(0, "\x12\x01\0\0\0\0\0\0", "an MXNet model, which smfs does not read; export it to ONNX"),
    MAGIC(
        0, "\x0C\xDB\x3A\x2A",
        "the manifest of an Orbax checkpoint, out of its place; name the folder that it came from"),
    MAGIC(0, "\x80\2", PICKLE),
    MAGIC(0, "\x80\3", PICKLE),
    MAGIC(0, "\x80\4", PICKLE),
    MAGIC(0, "\x80\5", PICKLE),
    MAGIC(0, "/annex/objects/", "a git-annex pointer; run git annex get"),
    MAGIC(0, "\xFF\xFE", UTF16),
    MAGIC(0, "\xFE\xFF", UTF16),
    {0},
};

static const struct magic archives[] = {
    MAGIC(0, "\x1F\x8B", "a gzip archive" OPEN_IT),
    MAGIC(257, "ustar", "a tar archive" OPEN_IT),
    MAGIC(0, "PK\3\4", "a zip archive, as .keras and PyTorch files are too" OPEN_IT),
    {0},
};

static const char *meaning_in(const struct magic *table, struct span head)
{
    for (; table->meaning; table++)
        if (span_has_prefix(span_from(head, table->offset), table->bytes))
            return table->meaning;
    return NULL;
}

static bool is_tfrecord(struct span head)
{
    uint32_t stored;
    if (head.size < 12)
        return false;
    memcpy(&stored, head.data + 8, sizeof stored);
    return stored == crc32c_mask(crc32c(0, head.data, 8));
}

/* It starts with a small version number, as ONNX does. Then comes the first input's description,
 * where ONNX has the name of its writer. */
bool starts_as_core_ml(struct span head)
{
    if (head.size <= 5 || head.data[0] != 8 || head.data[1] <= 0 || head.data[1] >= 32)
        return false;
    return head.data[2] == 0x12 && head.data[head.data[3] & 0x80 ? 5 : 4] == 0x0A;
}

/* A small MessagePack map, whose first key is a short word. */
static bool is_flax(struct span head)
{
    return head.size > 3 && (head.data[0] & 0xF0) == 0x80 && (head.data[1] & 0xE0) == 0xA0 &&
           head.data[2] >= 'A' && head.data[2] <= 'z' && head.data[3] >= 'A' && head.data[3] <= 'z';
}

/* A net has its name, if any, and then its layers: in field 100, or in old files in field 2. Its
 * inputs may come between. */
static bool is_caffe(struct span head)
{
    if (span_starts_with(head, "\xA2\x06"))
        return true;
    if (head.size < 2 || head.data[0] != 0x0A)
        return false;
    struct span name = span_head(span_from(head, 2), (uint8_t)head.data[1]);
    for (size_t i = 0; i < name.size; i++)
        if (!isprint((unsigned char)name.data[i]))
            return false;
    return span_starts_with_any(span_from(head, 2 + name.size), WORDS("\xA2\x06", "\x12", "\x1A"));
}

static const char *name_binary(struct span head)
{
    if (is_tfrecord(head))
        return "a TFRecord file, such as a data set or a TensorBoard log; open the model beside it";
    if (starts_as_core_ml(head))
        return "a Core ML model" CONVERT_IT;
    if (is_caffe(head))
        return CAFFE;
    if (is_flax(head))
        return "MessagePack, such as a Flax checkpoint, which smfs does not read; save it as "
               "safetensors";
    return meaning_in(unread, head);
}

static bool has_control_bytes(struct span head)
{
    for (size_t i = 0; i < head.size; i++)
        if ((unsigned char)head.data[i] < ' ' && !isspace(head.data[i]))
            return true;
    return false;
}

static const char *name_text(struct span text)
{
    if (has_control_bytes(text)) /* raw weights start with any byte */
        return NULL;
    if (span_starts_with(text, "<?xml") && span_contains(text, "<net "))
        return "an OpenVINO model" CONVERT_IT;
    if (span_starts_with(text, "<"))
        return "an HTML or XML page, so the download fetched a web page; download the raw file "
               "instead";
    bool has_layers = span_contains(text, "layer {") || span_contains(text, "layers {");
    if (has_layers && span_contains(text, "top:"))
        return CAFFE;
    if (span_starts_with(text, "{"))
        return "JSON that lists no weights; open the model's weights instead";
    return NULL;
}

struct fault name_foreign(struct span head)
{
    static const char zeros[FOREIGN_HEAD_SIZE];
    head = span_head(head, sizeof zeros);
    if (!head.size)
        return (struct fault){ERROR_DAMAGED, "an empty file; " COPY_AGAIN};
    if (memcmp(head.data, zeros, head.size) == 0)
        return (struct fault){ERROR_DAMAGED,
                              "blank: it starts with nothing but zeros; " COPY_AGAIN};
    struct span text = head;
    while (text.size && text.data[0] && strchr(" \t\r\n\xEF\xBB\xBF", text.data[0]))
        text = span_from(text, 1);
    if (starts_as_lfs_pointer(head))
        return (struct fault){ERROR_LFS_POINTER, LFS_POINTER_ADVICE};
    const char *meaning = name_binary(head);
    meaning = meaning ? meaning : name_text(text);
    return (struct fault){meaning ? ERROR_UNSUPPORTED : ERROR_NONE, meaning};
}

const char *name_archive(struct span head)
{
    return meaning_in(archives, head);
}

bool has_foreign_extension(const char *name)
{
    static const char *const extensions[] = {
        "bz2",     "caffemodel", "engine",  "ggml", "gz",  "joblib",   "mar",
        "mlmodel", "mlpackage",  "msgpack", "nemo", "ort", "pdparams", "pickle",
        "pkl",     "plan",       "pt2",     "pte",  "ptl", "tar",      "task",
        "tgz",     "trt",        "xz",      "zip",  "zst"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < COUNT_OF(extensions); i++)
        if (strcasecmp(dot + 1, extensions[i]) == 0)
            return true;
    return false;
}

const char *const *description_endings(struct span *path)
{
    static const char *const endings[] = {".param", ".param.bin", ".xml", ".prototxt", NULL};
    bool is_bare = span_strip_suffix(path, ".bin") || span_strip_suffix(path, ".caffemodel");
    return is_bare ? endings : NULL;
}

bool refuse_foreign(const char *path, struct fault foreign, const char *wanted, struct error *error)
{
    if (foreign.message)
        return fail(error, foreign.code, "%s is %s", path, foreign.message);
    return fail(error, ERROR_UNSUPPORTED,
                "%s is not %s: its format is unknown, or it is damaged or truncated; check it with "
                "file(1), or " COPY_AGAIN,
                path, wanted);
}
