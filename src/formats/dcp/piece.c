#include "formats/dcp/piece.h"

#include "base/crc32c.h"
#include "base/escape.h"
#include "base/limits.h"
#include "base/thread.h"
#include "formats/dcp/compressed.h"
#include "formats/pytorch/tensors.h"
#include "formats/safetensors/header.h"
#include "io/slice.h"

#include <inttypes.h>

/* What a tensor's zip may hold besides its elements. */
#define ZIP_OVERHEAD (64 * KIB)

/* Opening a zip takes a dozen reads, so a piece up to this size is read once, into memory. */
#define SMALL_PIECE (8 * KIB)

struct piece_reader {
    size_t users; /* under readers_lock */
    atomic_uint_least64_t served;
    atomic_bool is_done;

    pthread_mutex_t opening;
    struct arena arena;
    struct tensor_set set;
    const struct tensor *tensor; /* NULL until it is open */
};

/* Guards the `reader` of every piece. */
static pthread_mutex_t readers_lock = PTHREAD_MUTEX_INITIALIZER;

bool piece_is_there(const struct save_piece *piece, struct error *error)
{
    const struct source *file = piece->file->source;
    if (!file)
        return fail_with(error, piece->file->fault);
    if (!range_fits(piece->offset, piece->size, file->size))
        return fail(error, ERROR_SHORT_SHARD,
                    "%s holds %" PRIu64 " of %" PRIu64 " bytes that it needs; if it is being "
                    "copied, wait and open it again; or " COPY_AGAIN,
                    file->path, file->size, piece->offset + piece->size);
    if (piece->form == PIECE_UNKNOWN)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s was written through an extension other than zstd, which smfs cannot undo; "
                    "load it in PyTorch, and save it without",
                    file->path);
    return true;
}

/* It is named "FILE@OFFSET". Reading ahead in it would take in the pieces of other tensors. */
static const struct source *open_region(struct region region, struct arena *arena,
                                        struct error *error)
{
    const char *path =
        arena_printf(arena, error, "%s@%" PRIu64, region.source->path, region.offset);
    struct source *source = path ? slice_open(region, path, arena, error) : NULL;
    if (!source)
        return NULL;
    source->read_for_parser = NULL;
    if (source->size > SMALL_PIECE)
        return source;
    char *bytes = ARENA_NEW(arena, char, source->size, error);
    if (!bytes || !source_read(source, 0, bytes, source->size, error))
        return NULL;
    *source = source_in_memory((struct span){.data = bytes, .size = source->size}, path);
    source->checksum = region.source->checksum;
    return source;
}

static struct region region_of(const struct save_piece *piece)
{
    return (struct region){
        .source = piece->file->source, .offset = piece->offset, .size = piece->size};
}

static const struct source *open_zip(const struct save_piece *piece, struct arena *arena,
                                     struct error *error)
{
    const struct save_entry *entry = piece->entry;
    const struct source *stored = open_region(region_of(piece), arena, error);
    if (!stored || piece->form != PIECE_ZSTD)
        return stored;
    uint64_t limit = LIMIT_DCP_ZSTD_VALUE_BYTES;
    if (entry->is_tensor)
        limit =
            box_elements(entry->shape, piece->box) * dtype_of(entry->dtype)->size + ZIP_OVERHEAD;
    if (MAX(limit, piece->size) > LIMIT_DCP_ZSTD_BYTES) {
        error_set_limit(error, stored->path, LIMIT_DCP_ZSTD_BYTES, "bytes in one compressed piece");
        return NULL;
    }
    return compressed_open(stored, limit, arena, error);
}

bool piece_unpickle(const struct save_piece *piece, struct torch_file *file, struct arena *arena,
                    struct error *error)
{
    if (!piece_is_there(piece, error))
        return false;
    file->source = open_zip(piece, arena, error);
    if (!file->source)
        return false;
    if (zip_read_value(file, piece->file->set->verification, arena, error))
        return true;
    if (error->code == ERROR_WRONG_KIND)
        error->code = ERROR_DAMAGED;
    return false;
}

static const struct tensor *open_pickled(const struct save_piece *piece,
                                         struct piece_reader *reader, struct error *error)
{
    AUTO(piece_pickles_free) struct torch_file file = {0};
    AUTO(tensor_list_free) struct tensor_list list = {.set = &reader->set, .arena = &reader->arena};
    AUTO(problems_free) struct problems notes = {0};
    if (!piece_unpickle(piece, &file, &reader->arena, error))
        return NULL;
    reader->set.path = file.source->path;
    struct pickled pickled = pickled_of(file.value.root);
    if (pickled.kind == PICKLED_OTHER || pickled.kind == PICKLED_SPARSE) {
        error_set(error, ERROR_UNSUPPORTED,
                  "%s holds no dense tensor but a %s; load it in PyTorch, and save it as one",
                  file.source->path, show(py_class(file.value.root)).text);
        return NULL;
    }
    struct tensor_sink sink = {.list = &list,
                               .saved = &file.value,
                               .pickles = &file.pickles,
                               .error = error,
                               .notes = &notes};
    return pickled_add(&sink, piece->entry->key, pickled) ? tensor_list_finish(&list, error) : NULL;
}

static void *list_safetensors(const void *subject, struct arena *arena, struct error *error)
{
    const struct piece_file *file = subject;
    struct region rest = {.source = file->source,
                          .offset = file->safetensors_start,
                          .size = file->source->size - file->safetensors_start};
    const struct source *source = open_region(rest, arena, error);
    struct tensor_set *set = source ? ARENA_NEW(arena, struct tensor_set, 1, error) : NULL;
    if (!set)
        return NULL;
    *set = (struct tensor_set){
        .memo = file->set->memo, .path = source->path, .verification = file->set->verification};
    AUTO(tensor_list_free) struct tensor_list list = {.set = set, .arena = arena};
    AUTO(problems_free) struct problems problems = {0};
    json_auto_t *metadata = json_object();
    if (!safetensors_load(source, &list, metadata, &problems, error))
        return NULL;
    return tensor_list_finish(&list, error) ? set : NULL;
}

static const struct tensor *open_safetensor(const struct save_piece *piece, struct error *error)
{
    const struct piece_file *file = piece->file;
    const struct tensor_set *set = memo_get(file->set->memo, list_safetensors, file, error);
    if (!set)
        return NULL;
    const struct tensor *tensor = tensor_find(set, piece->entry->name);
    if (!tensor)
        error_set(error, ERROR_DAMAGED, "%s lacks its piece of %s; " COPY_AGAIN, set->path,
                  show(piece->entry->name).text);
    return tensor;
}

static bool check_as_described(const struct save_piece *piece, const struct tensor *tensor,
                               struct error *error)
{
    const struct save_entry *entry = piece->entry;
    int64_t dims[LIMIT_RANK];
    struct shape shape = {.dims = dims, .rank = entry->shape.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        dims[axis] = piece->box[axis].length;
    if (tensor->fault)
        return fail_with(error, tensor->fault);
    if (tensor->dtype == entry->dtype && shape_equal(tensor->shape, shape))
        return true;
    AUTO(buffer_free) struct buffer text = {0};
    typed_shape_print(&text, tensor->dtype, tensor->shape);
    buffer_add_text(&text, " where the metadata has ");
    typed_shape_print(&text, entry->dtype, shape);
    return fail(error, ERROR_DAMAGED, "%s holds %s; copy all the files from the same save",
                tensor->set->path, buffer_text(&text));
}

static bool open_tensor(struct save_piece *piece, struct piece_reader *reader, struct error *error)
{
    HOLD(&reader->opening);
    if (reader->tensor)
        return true;
    if (!piece_is_there(piece, error))
        return false;
    const struct tensor *tensor = piece->form == PIECE_SAFETENSORS
                                      ? open_safetensor(piece, error)
                                      : open_pickled(piece, reader, error);
    if (!tensor || !check_as_described(piece, tensor, error)) {
        arena_free(&reader->arena);
        return false;
    }
    piece->lacks_checksum = !tensor_has_checksum(tensor);
    reader->tensor = tensor;
    return true;
}

static struct piece_reader *hold_reader(struct save_piece *piece, struct error *error)
{
    HOLD(&readers_lock);
    if (!piece->reader) {
        piece->reader = malloc(sizeof *piece->reader);
        if (!piece->reader) {
            (void)fail_memory(error);
            return NULL;
        }
        const struct tensor_set *whole = piece->file->set;
        *piece->reader = (struct piece_reader){
            .opening = PTHREAD_MUTEX_INITIALIZER,
            .set = {.memo = whole->memo, .verification = whole->verification}};
    }
    piece->reader->users++;
    return piece->reader;
}

static void free_reader(struct piece_reader *reader)
{
    if (reader)
        arena_free(&reader->arena);
    free(reader);
}

/* Returns the reader if it has no more use. One whose checksum has failed stays, and says so. */
static struct piece_reader *let_go(struct save_piece *piece)
{
    HOLD(&readers_lock);
    struct piece_reader *reader = piece->reader;
    if (--reader->users || (reader->tensor && !reader->is_done))
        return NULL;
    piece->reader = NULL;
    return reader;
}

void piece_close(struct save_piece *piece)
{
    free_reader(piece->reader);
}

/* Passes on whether the work has succeeded. */
static bool end_use(struct save_piece *piece, bool has_succeeded, const struct error *error)
{
    if (!has_succeeded && error_is_permanent(error))
        piece->is_damaged = true;
    free_reader(let_go(piece));
    return has_succeeded;
}

/* Verifying costs nothing more if the reads so far have covered the piece. */
static bool finish(struct save_piece *piece, struct piece_reader *reader, struct error *error)
{
    if (!piece->is_verified && reader->set.verification != VERIFY_NEVER) {
        if (!source_verify(tensor_place(reader->tensor).source, error))
            return false;
        piece->is_verified = true;
    }
    reader->is_done = true;
    return true;
}

static bool read_elements(struct save_piece *piece, struct piece_reader *reader, uint64_t first,
                          size_t count, void *out, enum verification verification,
                          struct error *error)
{
    if (!open_tensor(piece, reader, error))
        return false;
    if (piece->is_verified)
        verification = VERIFY_NEVER;
    if (!tensor_read_elements(reader->tensor, first, count, out, verification, error))
        return false;
    uint64_t served = atomic_fetch_add(&reader->served, count) + count;
    return served < reader->tensor->elements || finish(piece, reader, error);
}

static bool read_piece(void *piece, uint64_t first, size_t count, void *out,
                       enum verification verification, struct error *error)
{
    struct piece_reader *reader = hold_reader(piece, error);
    if (!reader)
        return false;
    bool is_read = read_elements(piece, reader, first, count, out, verification, error);
    return end_use(piece, is_read, error);
}

const struct partition_kind piece_partitions = {.size = sizeof(struct save_piece),
                                                .read = read_piece};

static void extend_crc(void *crc, uint64_t offset, const char *chunk, size_t size)
{
    *(uint32_t *)crc = crc32c(*(uint32_t *)crc, chunk, size);
}

static bool scan(struct save_piece *piece, struct piece_reader *reader, uint32_t *crc,
                 struct error *error)
{
    if (!open_tensor(piece, reader, error))
        return false;
    const struct tensor *tensor = reader->tensor;
    return tensor_scan(tensor, 0, tensor->elements * tensor->element_size, extend_crc, crc,
                       error) &&
           finish(piece, reader, error);
}

bool piece_crc32c(struct save_piece *piece, uint32_t *crc, struct error *error)
{
    *crc = 0;
    if (!piece->entry->is_tensor)
        return piece_is_there(piece, error) &&
               source_crc32c(piece->file->source, piece->offset, piece->size, crc, error);
    struct piece_reader *reader = hold_reader(piece, error);
    if (!reader)
        return false;
    bool is_scanned = scan(piece, reader, crc, error);
    return end_use(piece, is_scanned, error);
}

bool piece_verify(struct save_piece *piece, struct error *error)
{
    uint32_t crc;
    return piece->is_verified || piece_crc32c(piece, &crc, error);
}
