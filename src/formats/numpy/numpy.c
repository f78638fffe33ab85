#include "formats/numpy/numpy.h"

#include "archive/zip.h"
#include "base/escape.h"
#include "formats/numpy/npy_header.h"
#include "formats/numpy/pickled_arrays.h"
#include "formats/numpy/write_npz.h"
#include "formats/state_dict/roles.h"
#include "model/model.h"

#include <dirent.h>
#include <inttypes.h>

#define MEMBER_SUFFIX ".npy"

struct numpy_file {
    bool is_zip;
    bool is_compressed;
    struct span pickled_key; /* of the first array of objects; zeroed if there is none */
    uint64_t unread_bytes;   /* after a lone array, unless they are more arrays */
};

/* Lasts while a file is being opened. */
struct reading {
    struct model *model;
    struct numpy_file *file;
    struct tensor_list list;
    struct pickles pickles;
};

static void reading_free(struct reading *reading)
{
    tensor_list_free(&reading->list);
    pickles_free(&reading->pickles);
}

static bool is_ignored(const struct archive_member *member)
{
    return member->type != DT_REG || span_starts_with(member->name, "__MACOSX/") ||
           span_starts_with(span_after_last(member->name, '/'), "._");
}

/* Some writers put notes beside the arrays. Anything else makes it an archive like any other. */
static bool holds_arrays(const struct archive *zip)
{
    static const char *const notes[] = {"json", "md", "txt", "yaml", "yml", NULL};
    bool has_array = false;
    for (size_t i = 0; i < zip->count; i++) {
        const struct archive_member *member = &zip->members[i];
        if (is_ignored(member) || span_among(span_after_last(member->name, '.'), notes))
            continue;
        if (!span_ends_with(member->name, MEMBER_SUFFIX))
            return false;
        has_array = true;
    }
    return has_array;
}

static bool probe_numpy(const struct probe *probe, struct bid *bid, struct error *error)
{
    if (span_starts_with(probe->head, NPY_MAGIC))
        *bid = (struct bid){CERTAINTY_SURE, .is_accessory = true};
    const struct archive *zip = probe->zip;
    if (!zip)
        return true;
    /* An empty zip has no content to go by. */
    if (zip->count ? holds_arrays(zip) : span_ends_with(span_of(probe->source->path), ".npz"))
        bid->certainty = CERTAINTY_SURE;
    return true;
}

static void report_unread(struct problems *problems, const char *path, uint64_t size)
{
    problems_report(problems, SEVERITY_WARNING, PROBLEM_TRAILING_BYTES, path,
                    "%s has %" PRIu64 " bytes after its array, which smfs does not show; if "
                    "several arrays were saved to it, save them again with numpy.savez",
                    path, size);
}

static bool note_unread(struct reading *reading, const struct source *source, uint64_t end,
                        struct error *error)
{
    char bytes[sizeof NPY_MAGIC - 1];
    struct span next = {bytes, MIN(source->size - end, sizeof bytes)};
    if (!source_read(source, end, bytes, next.size, error))
        return false;
    if (span_is(next, NPY_MAGIC)) {
        reading->model->tensors.incomplete = true;
        report_unread(&reading->model->problems, source->path, source->size - end);
    } else {
        reading->file->unread_bytes = source->size - end;
    }
    return true;
}

/* No read will verify it, and damage may be why it is empty. */
static bool verify_empty(struct reading *reading, struct tensor *tensor,
                         const struct source *member, struct error *error)
{
    if (source_verify(member, error))
        return true;
    tensor->fault = arena_fault(reading->list.arena, error);
    return tensor->fault;
}

/* An array of objects gives way to the arrays among them, if there are any. */
static bool add_objects(struct reading *reading, struct span key, struct array array,
                        struct error *error)
{
    struct numpy_file *file = reading->file;
    struct span scope = file->is_zip ? key : SPAN("");
    size_t count = 0;
    if (!file->pickled_key.data)
        file->pickled_key = key;
    if (!add_pickled_arrays(&reading->list, scope, array.data, &reading->pickles, &count, error)) {
        reading->model->tensors.incomplete = true;
        if (!problems_absorb(&reading->model->problems, array.data.source->path, error))
            return false;
    }
    if (count)
        return true;
    struct tensor *tensor = array_add(&reading->list, key, array, error);
    return tensor && verify_empty(reading, tensor, array.data.source, error);
}

static bool add_npy(struct reading *reading, struct span key, const struct source *source,
                    struct error *error)
{
    struct array array;
    if (!npy_read_header(source, &array, reading->list.arena, error))
        return false;
    if (array.type.is_pickled)
        return add_objects(reading, key, array, error);
    struct tensor *tensor = array_add(&reading->list, key, array, error);
    if (!tensor || tensor->fault)
        return tensor;
    uint64_t size = tensor->elements * array.type.size;
    if (!size && !verify_empty(reading, tensor, source, error))
        return false;
    return reading->file->is_zip || note_unread(reading, source, array.data.offset + size, error);
}

static bool add_member(struct reading *reading, const struct archive *zip,
                       const struct archive_member *member, struct error *error)
{
    struct span key = member->name;
    if (is_ignored(member) || !span_strip_suffix(&key, MEMBER_SUFFIX))
        return true;
    reading->file->is_compressed |= member->packing != PACKING_STORED;
    const struct source *source = model_open_member(reading->model, zip, member, error);
    if (source && add_npy(reading, key, source, error))
        return true;
    const struct fault *fault = arena_fault(reading->list.arena, error);
    return fault && tensor_list_add_unknown(&reading->list, key, fault, error);
}

static bool add_members(struct reading *reading, const struct source *source, struct error *error)
{
    struct model *model = reading->model;
    const struct archive *zip = zip_read(source, &model->arena, error);
    if (!zip)
        return false;
    if (zip->fault) {
        model->tensors.incomplete = true;
        error_set(error, zip->fault->code, "%s", zip->fault->message);
        if (!zip->count || !problems_absorb(&model->problems, source->path, error))
            return false;
    }
    for (size_t i = 0; i < zip->count; i++)
        if (!add_member(reading, zip, &zip->members[i], error))
            return false;
    return true;
}

static bool open_numpy(struct model *model, struct error *error)
{
    struct numpy_file *file = model->own = ARENA_NEW(&model->arena, struct numpy_file, 1, error);
    const struct source *source = file ? model_open_file(model, model->location.path, error) : NULL;
    char head[8];
    if (!source || !source_read_step(source, 0, head, MIN(source->size, sizeof head), error))
        return false;
    file->is_zip = starts_as_zip((struct span){head, MIN(source->size, sizeof head)});
    AUTO(reading_free)
    struct reading reading = {
        .model = model, .file = file, .list = {.set = &model->tensors, .arena = &model->arena}};
    bool is_listed = file->is_zip ? add_members(&reading, source, error)
                                  : add_npy(&reading, SPAN("array"), source, error);
    return is_listed && tensor_list_finish(&reading.list, error);
}

static bool describe(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error)
{
    const struct numpy_file *file = model->own;
    const char *npz = file->is_compressed ? "npz, compressed" : "npz";
    visit(context, "Layout", span_of(file->is_zip ? npz : "npy"));
    return true;
}

static bool check(const struct model *model, struct problems *problems, struct error *error)
{
    const struct numpy_file *file = model->own;
    const char *path = model->location.path;
    if (file->pickled_key.data)
        problems_report(problems, SEVERITY_NOTE, PROBLEM_PYTHON_CODE, path,
                        "%s: %s is a pickle, which can run any code when NumPy loads it with "
                        "allow_pickle=True; load it only if you trust its author",
                        path, show(file->pickled_key).text);
    if (file->unread_bytes)
        report_unread(problems, path, file->unread_bytes);
    return true;
}

static const char *recognize(struct span head)
{
    return span_starts_with(head, NPY_MAGIC) ? "a NumPy array" OPEN_IT : NULL;
}

static const struct writer *writer_for(const char *destination, const struct model *original)
{
    return span_ends_with(span_of(destination), ".npz") ? &npz_writer : NULL;
}

const struct format numpy_format = {
    .name = "numpy",
    .title = "NumPy",
    .probe = probe_numpy,
    .open = open_numpy,
    .names = {.models = WORDS("*.npz"), .others = WORDS("*.npy")},
    .recognize = recognize,
    .label = label_by_key,
    .describe = describe,
    .check = check,
    .writer_for = writer_for,
};
