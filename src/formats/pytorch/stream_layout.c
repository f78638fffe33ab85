/* Five pickles: a magic number, a version, facts about the machine, the value, and the keys of its
 * storages. Each of those then follows as a 64-bit count and its elements, always little-endian. */
#include "formats/pytorch/layouts.h"

#include "archive/tar_header.h"
#include "base/escape.h"

#define MAGIC_BYTES "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
#define MAGIC_TEXT "L119547037146038801333356" /* in protocol 1 */
#define MAGIC_REACH 32                         /* a protocol and a frame may come before it */
#define LEADING_PICKLES 3

static bool probe_stream(const struct probe *probe, struct bid *bid, struct error *error)
{
    if (span_starts_with(probe->head, MAGIC_TEXT) ||
        (span_starts_with(probe->head, "\x80") &&
         span_contains(span_head(probe->head, MAGIC_REACH), MAGIC_BYTES)))
        bid->certainty = CERTAINTY_SURE;
    return true;
}

/* Where the file has ended, the region is left to say how much is missing. */
static bool place_storage(struct torch_file *file, struct torch_storage *storage, uint64_t *offset,
                          struct error *error)
{
    const struct source *source = file->source;
    uint64_t count = storage->count;
    if (range_fits(*offset, sizeof count, source->size) &&
        !source_read_step(source, *offset, &count, sizeof count, error))
        return false;
    storage->region = (struct region){source, *offset + sizeof count, storage_size(storage)};
    *offset = storage->region.offset + storage->region.size;
    if (count == storage->count)
        return true;
    error_set(error, ERROR_DAMAGED,
              "%s is damaged: storage %s does not start with its size; " COPY_AGAIN, source->path,
              show(storage->key).text);
    return (storage->fault = arena_fault(&file->model->arena, error));
}

static bool place_storages(struct torch_file *file, uint64_t offset, struct error *error)
{
    const struct py_value *keys = pickle_load(&file->pickles, file->source, &offset, error);
    if (!keys)
        return false;
    for (size_t i = 0; i < py_length(keys); i++) {
        struct torch_storage *storage = storage_named(&file->value, py_text(keys->items[i]));
        if (!storage || storage->region.source || offset > INT64_MAX)
            break;
        if (storage_size(storage) == UINT64_MAX)
            return fail(error, ERROR_UNSUPPORTED,
                        "%s has a storage of a type or size that smfs cannot step over; save it "
                        "again with a current PyTorch",
                        file->source->path);
        if (!place_storage(file, storage, &offset, error))
            return false;
    }
    for (size_t i = 0; i < file->value.storage_count; i++)
        if (!file->value.storages[i].region.source)
            return fail(error, ERROR_DAMAGED,
                        "%s is damaged: its list of storages does not fit its tensors; " COPY_AGAIN,
                        file->source->path);
    file->unread_bytes = file->source->size - MIN(offset, file->source->size);
    return true;
}

/* torch.load tries a file as a tar first, and would then read other pickles than these. */
static bool check_no_tar(const struct source *source, struct error *error)
{
    struct tar_header header;
    if (source->size < sizeof header)
        return true;
    if (!source_read_step(source, 0, &header, sizeof header, error))
        return false;
    return !tar_header_has_right_checksum(&header) ||
           fail(error, ERROR_DAMAGED,
                "%s is both a pickle and a tar, which torch.save never writes; do not load it",
                source->path);
}

static bool read_stream(struct torch_file *file, struct error *error)
{
    struct saved_value *saved = &file->value;
    uint64_t offset = 0;
    saved->source = file->source;
    if (!check_no_tar(file->source, error))
        return false;
    for (int i = 0; i <= LEADING_PICKLES; i++)
        if (!(saved->root = pickle_load(&file->pickles, file->source, &offset, error)))
            return false;
    if (!storages_list(saved, &file->pickles, error))
        return false;
    if (place_storages(file, offset, error))
        return true;
    /* The pickle may have ended early, before some of its tensors. */
    file->model->tensors.incomplete |= error->code == ERROR_DAMAGED;
    const struct fault *fault = arena_fault(&file->model->arena, error);
    for (size_t i = 0; i < saved->storage_count; i++)
        if (!saved->storages[i].region.source)
            saved->storages[i].fault = fault;
    return fault && problems_absorb(&file->model->problems, file->source->path, error);
}

const struct torch_layout stream_layout = {"pickles, as before PyTorch 1.6", probe_stream,
                                           read_stream};
