/* A tar of four members, as the first ResNets of torchvision are:
 *
 *   sys_info  facts about the machine
 *   pickle    the value, which refers to tensors and storages by number
 *   tensors   a count; for each, a pickle (NUMBER, STORAGE, CLASS) and, in 64-bit integers,
 *             its rank, sizes, strides and offset
 *   storages  a count; for each, a pickle (NUMBER, DEVICE, CLASS), a 64-bit count and the
 *             elements; then a list of ranges within them, (NUMBER, STORAGE, FIRST, COUNT)
 *
 * Each reference is replaced by what a later PyTorch would have pickled in its place. */
#include "formats/pytorch/layouts.h"

#include "archive/tar.h"
#include "base/limits.h"

struct numbered {
    struct span number; /* in decimal */
    struct py_value *value;
};

struct tar_reading {
    struct torch_file *file;
    const struct archive *tar;
    struct arena *arena; /* of the values */
    struct buffer numbered;
    struct buffer storages;
    struct error *error;
};

static void tar_reading_free(struct tar_reading *reading)
{
    buffer_free(&reading->numbered);
    buffer_free(&reading->storages);
}

static bool probe_tar(const struct probe *probe, struct bid *bid, struct error *error)
{
    static const char first_name[] = "sys_info";
    if (!starts_as_tar(probe->head))
        return true;
    /* An extended header may come first. */
    for (size_t at = 0; at <= (size_t)2 * TAR_BLOCK_SIZE; at += TAR_BLOCK_SIZE)
        if (span_is(span_before(span_from(probe->head, at), 0), first_name) &&
            span_contains(probe->head, "protocol_version"))
            bid->certainty = CERTAINTY_SURE;
    return true;
}

static const struct source *open_member(struct tar_reading *reading, const char *name)
{
    const struct archive_member *member = archive_find(reading->tar, span_of(name));
    if (member)
        return archive_open(reading->tar, member, &reading->file->model->arena, reading->error);
    if (reading->tar->fault)
        error_set(reading->error, ERROR_DAMAGED, "%s", reading->tar->fault->message);
    else
        error_set(reading->error, ERROR_DAMAGED, "%s lacks its member %s; " COPY_AGAIN,
                  reading->file->source->path, name);
    return NULL;
}

static bool malformed(struct tar_reading *reading, const struct source *member)
{
    return fail(reading->error, ERROR_DAMAGED,
                "%s is damaged: an entry is malformed or cut short; " COPY_AGAIN, member->path);
}

static struct py_value *load(struct tar_reading *reading, const struct source *member,
                             uint64_t *offset)
{
    return pickle_load(&reading->file->pickles, member, offset, reading->error);
}

static bool read_integers(struct tar_reading *reading, const struct source *member,
                          uint64_t *offset, int64_t *integers, size_t count)
{
    size_t size = count * sizeof *integers;
    *offset += size;
    return (*offset <= member->size || malformed(reading, member)) &&
           source_read(member, *offset - size, integers, size, reading->error);
}

/* Those that make a value pass on NULL. */

static struct py_value *new_value(struct tar_reading *reading, struct py_value content)
{
    return py_new(content, reading->arena, reading->error);
}

static struct py_value *new_integer(struct tar_reading *reading, int64_t integer)
{
    return new_value(reading, (struct py_value){PY_INTEGER, .integer = integer});
}

static struct py_value *new_name(struct tar_reading *reading, enum py_kind kind, const char *text)
{
    return text ? new_value(reading, (struct py_value){kind, .string = {text, strlen(text)}})
                : NULL;
}

static struct py_value *new_list(struct tar_reading *reading, struct py_value *const *items,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!items[i])
            return NULL;
    struct py_value *list = new_value(reading, (struct py_value){PY_LIST});
    return list && py_append(list, items, count, reading->arena, reading->error) ? list : NULL;
}

static struct py_value *new_integers(struct tar_reading *reading, const int64_t *integers,
                                     size_t count)
{
    struct py_value *items[LIMIT_RANK];
    for (size_t i = 0; i < count; i++)
        items[i] = new_integer(reading, integers[i]);
    return new_list(reading, items, count);
}

static struct py_value *new_reference(struct tar_reading *reading, struct py_value *const *items,
                                      size_t count)
{
    struct py_value *id = new_list(reading, items, count);
    return id ? new_value(reading, (struct py_value){PY_PERSISTENT, .id = id}) : NULL;
}

static const char *number_text(struct tar_reading *reading, const struct py_value *number)
{
    AUTO(buffer_free) struct buffer text = {0};
    py_print_key(&text, number, 0);
    return arena_copy(reading->arena, buffer_span(&text), reading->error);
}

static bool add_numbered(struct tar_reading *reading, const struct py_value *number,
                         struct py_value *value)
{
    const char *text = value ? number_text(reading, number) : NULL;
    if (text)
        BUFFER_PUSH(&reading->numbered, ((struct numbered){span_of(text), value}));
    return text && buffer_ok(&reading->numbered, reading->error) &&
           (reading->arena->total <= LIMIT_PICKLE_BYTES ||
            fail_over_limit(reading->error, reading->file->source->path, LIMIT_PICKLE_BYTES,
                            "bytes of Python values"));
}

/* Lets find_numbered see all that have been added, and returns how many that is. */
static size_t sort_numbered(struct tar_reading *reading)
{
    size_t count = BUFFER_COUNT(&reading->numbered, struct numbered);
    sort_items(reading->numbered.data, count, sizeof(struct numbered), span_order);
    return count;
}

static struct py_value *find_numbered(struct tar_reading *reading, size_t sorted,
                                      const struct py_value *number)
{
    AUTO(buffer_free) struct buffer text = {0};
    py_print_key(&text, number, 0);
    const struct numbered *found =
        span_search(buffer_span(&text), reading->numbered.data, sorted, sizeof *found);
    return found ? found->value : NULL;
}

/* Opens a member that begins with the count of its entries. */
static const struct source *open_counted(struct tar_reading *reading, const char *name,
                                         uint64_t *offset, uint64_t *count)
{
    const struct source *member = open_member(reading, name);
    *offset = 0;
    const struct py_value *header = member ? load(reading, member, offset) : NULL;
    return header && (py_size(header, count) || malformed(reading, member)) ? member : NULL;
}

static bool read_storage(struct tar_reading *reading, const struct source *member, uint64_t *offset)
{
    const struct py_value *entry = load(reading, member, offset);
    int64_t count;
    if (!entry || !read_integers(reading, member, offset, &count, 1))
        return false;
    struct torch_storage storage = {
        .dtype = dtype_of_class(py_global(py_item(entry, 2)), "Storage"), .count = (uint64_t)count};
    if (!storage.dtype || storage_size(&storage) == UINT64_MAX)
        return malformed(reading, member);
    struct py_value *key = new_name(reading, PY_TEXT, number_text(reading, entry->items[0]));
    storage.key = py_text(key);
    storage.region = (struct region){member, *offset, storage_size(&storage)};
    *offset += storage.region.size;
    BUFFER_PUSH(&reading->storages, storage);
    struct py_value *id[] = {new_name(reading, PY_TEXT, "storage"), entry->items[2], key,
                             entry->items[1], new_integer(reading, count)};
    return add_numbered(reading, key, new_reference(reading, id, COUNT_OF(id)));
}

static bool read_storages(struct tar_reading *reading)
{
    uint64_t offset;
    uint64_t count;
    const struct source *member = open_counted(reading, "storages", &offset, &count);
    if (!member)
        return false;
    for (uint64_t i = 0; i < count; i++)
        if (!read_storage(reading, member, &offset))
            return false;
    size_t sorted = sort_numbered(reading);
    const struct py_value *ranges = load(reading, member, &offset);
    for (size_t i = 0; i < py_length(ranges); i++) {
        const struct py_value *range = ranges->items[i];
        const struct py_value *whole =
            py_length(range) == 4 ? find_numbered(reading, sorted, range->items[1]) : NULL;
        if (!whole)
            return malformed(reading, member);
        struct py_value **of = whole->id->items;
        struct py_value *id[] = {of[0], of[1], of[2],
                                 of[3], of[4], new_list(reading, range->items + 1, 3)};
        if (!add_numbered(reading, range->items[0], new_reference(reading, id, COUNT_OF(id))))
            return false;
    }
    return ranges;
}

static bool read_tensor(struct tar_reading *reading, const struct source *member, uint64_t *offset,
                        size_t sorted)
{
    int64_t integers[2 * LIMIT_RANK + 1];
    const struct py_value *entry = load(reading, member, offset);
    if (!entry || !read_integers(reading, member, offset, integers, 1))
        return false;
    size_t rank = (uint32_t)integers[0]; /* the upper half was never set */
    if (py_length(entry) != 3 || rank > LIMIT_RANK)
        return malformed(reading, member);
    if (!read_integers(reading, member, offset, integers, 2 * rank + 1))
        return false;
    struct py_value *storage = find_numbered(reading, sorted, entry->items[1]);
    struct py_value *arguments[] = {
        storage ? storage : entry->items[1], new_integer(reading, integers[2 * rank]),
        new_integers(reading, integers, rank), new_integers(reading, integers + rank, rank)};
    struct py_value *list = new_list(reading, arguments, COUNT_OF(arguments));
    struct py_value *tensor = py_new_object(entry->items[2], NULL, reading->arena, reading->error);
    if (tensor)
        tensor->object->state = list;
    return list && add_numbered(reading, entry->items[0], tensor);
}

static bool read_tensors(struct tar_reading *reading)
{
    size_t sorted = sort_numbered(reading);
    uint64_t offset;
    uint64_t count;
    const struct source *member = open_counted(reading, "tensors", &offset, &count);
    if (!member)
        return false;
    for (uint64_t i = 0; i < count; i++)
        if (!read_tensor(reading, member, &offset, sorted))
            return false;
    return true;
}

/* Any other reference is to the class of a module. */
static void resolve_references(struct tar_reading *reading)
{
    const struct buffer *references = &reading->file->pickles.references;
    size_t sorted = sort_numbered(reading);
    for (size_t i = 0; i < BUFFER_COUNT(references, struct py_value *); i++) {
        struct py_value *reference = BUFFER_ITEMS(references, struct py_value *)[i];
        if (reference->id->kind == PY_LIST)
            continue;
        const struct py_value *value = find_numbered(reading, sorted, reference->id);
        if (value)
            *reference = *value;
    }
}

static bool read_tar(struct torch_file *file, struct error *error)
{
    struct model *model = file->model;
    struct saved_value *saved = &file->value;
    AUTO(tar_reading_free)
    struct tar_reading reading = {file, tar_read(file->source, &model->arena, error),
                                  &file->pickles.arena, .error = error};
    uint64_t offset = 0;
    if (!reading.tar || !(saved->source = open_member(&reading, "pickle")) ||
        !(saved->root = load(&reading, saved->source, &offset)))
        return false;
    if (!read_storages(&reading) && !problems_absorb(&model->problems, file->source->path, error))
        return false;
    if (!read_tensors(&reading))
        return false;
    resolve_references(&reading);
    saved->storage_count = BUFFER_COUNT(&reading.storages, struct torch_storage);
    sort_items(reading.storages.data, saved->storage_count, sizeof *saved->storages, span_order);
    return (saved->storages = arena_adopt(reading.arena, &reading.storages, error));
}

const struct torch_layout tar_layout = {"tar, as in the first versions", probe_tar, read_tar};
