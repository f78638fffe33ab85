/* One folder of any name, which holds the records data.pkl, data/KEY for each storage, version and
 * byteorder. TorchScript adds code/, constants.pkl and constants/KEY. */
#include "formats/pytorch/layouts.h"

#include "archive/zip.h"
#include "base/path.h"
#include "formats/pytorch/records.h"
#include "formats/pytorch/script_code.h"
#include "formats/pytorch/walk.h"

#include <dirent.h>
#include <inttypes.h>
#include <strings.h>

#define PICKLE_RECORD "data.pkl"
#define SAVE_STATE_DICT ", and save its state_dict() with torch.save"

/* PyTorch's other zips. Taken for archives, they would show a sample input as the model. */
static const struct {
    const char *record;
    const char *refusal;
} unread_zips[] = {
    {"archive_format", "an exported program, which smfs does not read; load it with "
                       "torch.export.load" SAVE_STATE_DICT},
    {".data/extern_modules",
     "a torch.package, which smfs does not read; import its model" SAVE_STATE_DICT},
};

struct records {
    struct torch_file *file;
    struct record_index index; /* its zip is NULL if the file has been unpacked */
    enum verification verification;
    struct arena *arena; /* for sources and faults */
};

static struct records records_of_model(struct torch_file *file, const struct archive *zip)
{
    return (struct records){.file = file,
                            .index.zip = zip,
                            .verification = file->model->tensors.verification,
                            .arena = &file->model->arena};
}

static bool has_record(const struct archive *zip, const char *record)
{
    struct span folder;
    return records_find_folder(zip, record, &folder);
}

/* What it is and what to do, or NULL. */
static const char *refusal_of(const struct archive *zip)
{
    for (size_t i = 0; i < COUNT_OF(unread_zips); i++)
        if (has_record(zip, unread_zips[i].record))
            return unread_zips[i].refusal;
    return NULL;
}

/* A cut file may have lost its version, which comes last. TorchScript's pickle follows the data. */
static bool is_from_pytorch(const struct archive *zip)
{
    if (zip->fault)
        return has_record(zip, PICKLE_RECORD) || has_record(zip, "data/0");
    return (has_record(zip, PICKLE_RECORD) || has_record(zip, "model.json")) &&
           (has_record(zip, "version") || has_record(zip, ".data/version"));
}

static bool probe_zip(const struct probe *probe, struct bid *bid, struct error *error)
{
    if (probe->zip && (is_from_pytorch(probe->zip) || refusal_of(probe->zip)))
        bid->certainty = CERTAINTY_SURE;
    return true;
}

static bool probe_unzipped(const struct probe *probe, struct bid *bid, struct error *error)
{
    const char *path = probe->source->path;
    if (strcasecmp(path_name(path), PICKLE_RECORD) != 0 || !span_starts_with(probe->head, "\x80"))
        return true;
    const char *directory = path_directory(path, probe->arena, error);
    const char *version = directory ? path_join(directory, "version", probe->arena, error) : NULL;
    if (version && store_has(probe->store, version))
        bid->certainty = CERTAINTY_SURE;
    return version;
}

/* One that is not there is ERROR_MISSING_SHARD. */
static const struct source *open_record(const struct records *records, const char *name,
                                        struct error *error)
{
    struct model *model = records->file->model;
    if (!records->index.zip)
        return model_open_part(model, records->file->source->path, span_of(name), error);
    const struct archive_member *member = record_find(&records->index, name, error);
    if (!member)
        return NULL;
    return model ? model_open_member(model, records->index.zip, member, error)
                 : archive_open(records->index.zip, member, records->arena, error);
}

static bool verify_record(const struct records *records, const struct source *source,
                          struct error *error)
{
    return records->verification == VERIFY_NEVER || source_verify(source, error);
}

static bool place_storage(const struct records *records, const char *folder,
                          struct torch_storage *storage, struct error *error)
{
    AUTO(buffer_free) struct buffer name = {0};
    buffer_printf(&name, "%s/%s", folder, storage->key.data);
    const struct source *source =
        buffer_ok(&name, error) ? open_record(records, buffer_text(&name), error) : NULL;
    uint64_t size = storage_size(storage);
    if (source && size != UINT64_MAX && source->size < size) {
        error_set(error, ERROR_SHORT_SHARD,
                  "%s holds %" PRIu64 " of %" PRIu64 " bytes of its storage; " COPY_AGAIN,
                  source->path, source->size, size);
    } else if (source) {
        storage->region = whole_of(source);
        return true;
    }
    return (storage->fault = arena_fault(records->arena, error));
}

static bool read_value(const struct records *records, const struct source *source,
                       const char *folder, struct saved_value *saved, struct error *error)
{
    struct pickles *pickles = &records->file->pickles;
    uint64_t offset = 0;
    saved->source = source;
    if (!source || !verify_record(records, source, error) ||
        !(saved->root = pickle_load(pickles, source, &offset, error)) ||
        !storages_list(saved, pickles, error))
        return false;
    for (size_t i = 0; i < saved->storage_count; i++)
        if (!place_storage(records, folder, &saved->storages[i], error))
            return false;
    return true;
}

/* Files from before 2.1 do not say. */
static bool read_byte_order(const struct records *records, struct error *error)
{
    struct torch_file *file = records->file;
    const struct source *source = open_record(records, "byteorder", error);
    char text[sizeof "little"];
    if (!source)
        return error->code == ERROR_MISSING_SHARD;
    struct span order = {text, MIN(source->size, sizeof text)};
    if (!verify_record(records, source, error) ||
        !source_read_step(source, 0, text, order.size, error))
        return false;
    file->value.big_endian = file->constants.big_endian = span_is(order, "big");
    return file->value.big_endian || span_is(order, "little") ||
           fail(error, ERROR_DAMAGED, "%s names no byte order; " COPY_AGAIN, source->path);
}

static bool read_records(const struct records *records, const struct source *pickle,
                         struct error *error)
{
    struct torch_file *file = records->file;
    if (!read_value(records, pickle, "data", &file->value, error) ||
        !read_byte_order(records, error))
        return false;
    const struct source *constants = open_record(records, "constants.pkl", error);
    bool is_script = is_script_class(py_class(file->value.root));
    if ((!constants && !is_script && error->code == ERROR_MISSING_SHARD) ||
        read_value(records, constants, "constants", &file->constants, error))
        return true;
    file->constants.root = NULL;
    return model_lose_part(file->model, file->source->path, error);
}

/* Such as the version, and TorchScript's code: no tensor needs them, but loading the file does. */
static bool open_other_record(const struct records *records, const struct archive_member *member,
                              struct error *error)
{
    static const char *const opened[] = {"byteorder",   "constants", "constants.pkl",
                                         PICKLE_RECORD, "data",      NULL};
    struct torch_file *file = records->file;
    struct span name = record_name(&records->index, member);
    if (member->type != DT_REG || member->packing == PACKING_UNFINISHED || !name.size ||
        span_among(span_before(name, '/'), opened))
        return true;
    const struct source *source = model_open_member(file->model, records->index.zip, member, error);
    if (source && span_starts_with(name, "code/") &&
        !script_list_extras(&file->pickles, source, span_from(name, strlen("code/")), &file->extras,
                            error))
        return false;
    return source;
}

static bool open_other_records(const struct records *records, struct error *error)
{
    struct torch_file *file = records->file;
    for (size_t i = 0; i < file->zip->count; i++)
        if (!open_other_record(records, &file->zip->members[i], error) &&
            (error->code == ERROR_LIMIT ||
             !problems_absorb(&file->model->problems, file->source->path, error)))
            return false;
    sort_items(file->extras.data, BUFFER_COUNT(&file->extras, struct span), sizeof(struct span),
               span_order);
    return true;
}

static bool read_zip(struct torch_file *file, struct error *error)
{
    struct model *model = file->model;
    struct records records = records_of_model(file, file->zip);
    const struct fault *fault = file->zip->fault;
    const char *refusal = refusal_of(file->zip);
    if (refusal)
        return fail(error, ERROR_UNSUPPORTED, "%s is %s", file->source->path, refusal);
    if (!records_find_folder(file->zip, PICKLE_RECORD, &records.index.folder))
        return fault ? fail_with(error, fault)
                     : fail(error, ERROR_UNSUPPORTED,
                            "%s is TorchScript from before PyTorch 1.3, which smfs does not read; "
                            "load it with torch.jit.load of PyTorch 1.x, and save it again",
                            file->source->path);
    if (!record_index_build(&records.index, &file->pickles.arena, error) ||
        !read_records(&records, open_record(&records, PICKLE_RECORD, error), error) ||
        !open_other_records(&records, error))
        return false;
    if (fault)
        problems_add_fault(&model->problems, file->source->path, fault);
    return true;
}

static bool read_unzipped(struct torch_file *file, struct error *error)
{
    struct records records = records_of_model(file, NULL);
    return read_records(&records, file->source, error);
}

bool zip_read_value(struct torch_file *file, enum verification verification, struct arena *arena,
                    struct error *error)
{
    file->value = (struct saved_value){0};
    file->zip = zip_read(file->source, arena, error);
    if (!file->zip)
        return false;
    if (file->zip->fault)
        return fail_with(error, file->zip->fault);
    struct records records = {
        .file = file, .index.zip = file->zip, .verification = verification, .arena = arena};
    if (!records_find_folder(file->zip, PICKLE_RECORD, &records.index.folder))
        return fail(error, ERROR_DAMAGED, "%s lacks its record " PICKLE_RECORD "; " COPY_AGAIN,
                    file->source->path);
    if (!record_index_build(&records.index, arena, error))
        return false;
    const struct source *pickle = open_record(&records, PICKLE_RECORD, error);
    return read_value(&records, pickle, "data", &file->value, error) &&
           read_byte_order(&records, error);
}

const struct torch_layout zip_layout = {"zip", probe_zip, read_zip};
const struct torch_layout unzipped_layout = {"zip, unpacked", probe_unzipped, read_unzipped};
