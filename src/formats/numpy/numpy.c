#include "formats/numpy/numpy.h"

#include "base/escape.h"
#include "formats/numpy/npy_header.h"
#include "formats/state_dict/roles.h"
#include "io/zip.h"
#include "model/model.h"

#include <dirent.h>
#include <inttypes.h>

#define MEMBER_SUFFIX ".npy"

struct numpy_file {
    bool is_zip;
    bool is_compressed;
    struct span pickled_key; /* of the first array of objects; zeroed if there is none */
    uint64_t unread_bytes;   /* after a lone array */
};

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

static struct tensor *add_npy(struct tensor_list *list, struct span key,
                              const struct source *source, struct numpy_file *file,
                              struct error *error)
{
    struct array array;
    struct tensor *tensor = npy_read_header(source, &array, list->arena, error)
                                ? array_add(list, key, array, error)
                                : NULL;
    if (tensor && array.type.is_pickled && !file->pickled_key.data)
        file->pickled_key = tensor->key;
    if (tensor && !tensor->fault && !file->is_zip)
        file->unread_bytes = array.data.size - tensor->elements * array.type.size;
    return tensor;
}

static bool add_member(struct model *model, struct tensor_list *list, const struct archive *zip,
                       const struct archive_member *member, struct error *error)
{
    struct numpy_file *file = model->own;
    struct span key = member->name;
    if (is_ignored(member) || !span_strip_suffix(&key, MEMBER_SUFFIX))
        return true;
    file->is_compressed |= member->packing != PACKING_STORED;
    const struct source *source = archive_open(zip, member, &model->arena, error);
    model_add_file(model, source);
    if (source && add_npy(list, key, source, file, error))
        return true;
    const struct fault *fault = arena_fault(&model->arena, error);
    return fault && tensor_list_add_unknown(list, key, fault, error);
}

static bool add_members(struct model *model, struct tensor_list *list, const struct source *source,
                        struct error *error)
{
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
        if (!add_member(model, list, zip, &zip->members[i], error))
            return false;
    return true;
}

static bool open_numpy(struct model *model, struct error *error)
{
    AUTO(tensor_list_free) struct tensor_list list = {&model->tensors, &model->arena};
    struct numpy_file *file = model->own = ARENA_NEW(&model->arena, struct numpy_file, 1, error);
    const struct source *source = file ? model_open_file(model, model->location.path, error) : NULL;
    char head[8];
    if (!source || !source_read_step(source, 0, head, MIN(source->size, sizeof head), error))
        return false;
    file->is_zip = starts_as_zip((struct span){head, MIN(source->size, sizeof head)});
    bool is_listed = file->is_zip ? add_members(model, &list, source, error)
                                  : add_npy(&list, SPAN("array"), source, file, error) != NULL;
    return is_listed && tensor_list_finish(&list, error);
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
        problems_report(problems, SEVERITY_NOTE, "python_code", path,
                        "%s: %s is a pickle, which can run any code when NumPy loads it with "
                        "allow_pickle=True; load it only if you trust its author",
                        path, show(file->pickled_key).text);
    if (file->unread_bytes)
        problems_report(problems, SEVERITY_WARNING, "trailing_bytes", path,
                        "%s has %" PRIu64 " bytes after its array, which smfs does not show; if "
                        "several arrays were saved to it, save them again with numpy.savez",
                        path, file->unread_bytes);
    return true;
}

const struct format numpy_format = {
    .name = "numpy",
    .title = "NumPy",
    .probe = probe_numpy,
    .open = open_numpy,
    .label = label_by_key,
    .describe = describe,
    .check = check,
};
