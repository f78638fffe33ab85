#include "archive/zip.h"

#include "archive/inflated.h"
#include "archive/zip_checksum.h"
#include "archive/zip_records.h"
#include "archive/zip_salvage.h"
#include "io/reader.h"
#include "io/slice.h"

#include <dirent.h>

#define SYSTEM_UNIX 3
#define BEST_DEFLATE_RATIO 1032

struct zip_directory {
    uint64_t start;
    uint64_t end;
    uint64_t count;
    uint64_t shift; /* what offsets lack, if other data was put before the zip */
    bool is_split;
};

/* The zip64 record lies just before its locator, which lies just before the plain one. */
static bool read_zip64_end(struct reader *reader, uint64_t *at, struct zip64_end *end)
{
    struct zip64_locator locator;
    struct zip64_end wide;
    if (*at < sizeof locator + sizeof wide)
        return true;
    uint64_t start = *at - sizeof locator - sizeof wide;
    if (!reader_copy(reader, start, &wide, sizeof wide) ||
        !reader_copy(reader, start + sizeof wide, &locator, sizeof locator))
        return false;
    if (locator.magic == ZIP64_LOCATOR_MAGIC && wide.magic == ZIP64_END_MAGIC) {
        *end = wide;
        *at = start;
    }
    return true;
}

/* Whether the end record at that offset is more than a chance run of bytes. */
static bool take_end(struct reader *reader, uint64_t at, struct zip_directory *directory)
{
    struct zip_end plain;
    if (!reader_copy(reader, at, &plain, sizeof plain))
        return false;
    bool is_last = at + sizeof plain + plain.comment_size == reader->source->size;
    struct zip64_end end = {.disk = plain.disk,
                            .count = plain.count,
                            .directory_size = plain.directory_size,
                            .directory_offset = plain.directory_offset};
    if (!read_zip64_end(reader, &at, &end) ||
        !range_fits(end.directory_offset, end.directory_size, at))
        return false;
    uint64_t start = at - end.directory_size;
    *directory =
        (struct zip_directory){start, at, end.count, start - end.directory_offset, end.disk != 0};
    uint32_t magic;
    if (!end.directory_size)
        return is_last && !end.count;
    return reader_copy(reader, start, &magic, sizeof magic) && magic == ZIP_CENTRAL_MAGIC;
}

/* A comment of up to 64 KiB may follow the end record. */
static bool find_directory(struct reader *reader, struct zip_directory *directory)
{
    const uint32_t magic = ZIP_END_MAGIC;
    uint64_t size = reader->source->size;
    if (size < sizeof(struct zip_end))
        return false;
    uint64_t last = size - sizeof(struct zip_end);
    uint64_t first = last - MIN(last, UINT16_MAX);
    for (uint64_t at = last + 1; at-- > first;) {
        uint64_t from = at == last ? last : first;
        const char *bytes = reader_view(reader, from, size - from);
        if (!bytes)
            return false;
        if (memcmp(bytes + (at - from), &magic, sizeof magic) == 0 &&
            take_end(reader, at, directory))
            return true;
    }
    return false;
}

static int offset_order(const void *a, const void *b)
{
    return ORDER(((const struct archive_member *)a)->offset,
                 ((const struct archive_member *)b)->offset);
}

/* Each member has to end before the next starts, so none can share another's bytes. */
static void set_ends(struct member_list *list, uint64_t directory_start)
{
    struct archive_member *members = BUFFER_ITEMS(&list->members, struct archive_member);
    size_t count = BUFFER_COUNT(&list->members, struct archive_member);
    sort_items(members, count, sizeof *members, offset_order);
    for (size_t i = 0; i < count; i++)
        members[i].end =
            i + 1 < count ? MIN(members[i + 1].offset, directory_start) : directory_start;
}

static bool read_directory(struct member_list *list, struct reader *reader,
                           const struct zip_directory *directory)
{
    uint64_t count = 0;
    for (uint64_t at = directory->start; at < directory->end; count++) {
        struct zip_central_header header;
        if (!reader_copy(reader, at, &header, sizeof header))
            return false;
        size_t tail_size = (size_t)header.entry.name_size + header.entry.extra_size;
        uint64_t size = sizeof header + tail_size + header.comment_size;
        if (header.magic != ZIP_CENTRAL_MAGIC || !range_fits(at, size, directory->end))
            return reader_damaged(reader, at, "its directory has a bad entry");
        const char *tail = reader_view(reader, at + sizeof header, tail_size);
        if (!tail)
            return false;
        struct archive_member member = zip_member_of(header.entry, tail, header.offset);
        member.offset += directory->shift;
        if (header.writer_system == SYSTEM_UNIX && S_ISLNK(header.unix_mode))
            member.type = DT_LNK;
        if (!member_list_add(list, member, reader->error))
            return false;
        at += size;
    }
    /* Writers that know no zip64 let the count wrap around. */
    return (uint16_t)count == (uint16_t)directory->count || directory->count == UINT16_MAX ||
           reader_damaged(reader, directory->end, "its directory has a wrong count");
}

static bool is_same_name(struct span a, const char *b)
{
    for (size_t i = 0; i < a.size; i++)
        if (a.data[i] != b[i] && !(strchr("/\\", a.data[i]) && strchr("/\\", b[i])))
            return false;
    return true;
}

static bool fail_member(const char *path, const char *cause, struct error *error)
{
    return fail(error, ERROR_DAMAGED, "%s is damaged: %s; " COPY_AGAIN, path, cause);
}

/* No checksum covers a name, but it is stored twice. */
static bool find_data(const struct source *zip, const struct archive_member *member,
                      const char *path, uint64_t *start, struct error *error)
{
    size_t size = sizeof(struct zip_local_header) + member->name.size;
    if (!range_fits(member->offset, size, member->end))
        return fail_member(path, "it overlaps another part of the archive", error);
    AUTO(free_pointer) struct zip_local_header *header = malloc(size);
    if (!header)
        return fail_memory(error);
    if (!source_read_step(zip, member->offset, header, size, error))
        return false;
    if (header->magic != ZIP_LOCAL_MAGIC || header->entry.name_size != member->name.size ||
        !is_same_name(member->name, (const char *)(header + 1)))
        return fail_member(path, "its header differs from the archive's directory", error);
    *start = member->offset + size + header->entry.extra_size;
    if (!range_fits(*start, member->packed_size, member->end))
        return fail_member(path, "it overlaps another part of the archive", error);
    bool is_possible = member->packing == PACKING_STORED
                           ? member->size == member->packed_size
                           : member->size / BEST_DEFLATE_RATIO <= member->packed_size;
    if (!is_possible)
        return fail_member(path, "its data cannot be of the size that it states", error);
    uint64_t limit = inflation_limit(member->packed_size);
    return member->size <= limit || fail_inflation(path, limit, error);
}

static const struct source *open_member(const struct archive *archive,
                                        const struct archive_member *member, const char *path,
                                        struct arena *arena, struct error *error)
{
    const struct source *zip = archive->source;
    struct region packed = {zip, .size = member->packed_size};
    if (!find_data(zip, member, path, &packed.offset, error))
        return NULL;
    struct source *source;
    if (member->packing == PACKING_STORED) {
        source = slice_open(packed, path, arena, error);
    } else {
        packed.size = MIN(packed.size, zip->size - MIN(packed.offset, zip->size));
        struct inflated *inflated =
            inflated_open((struct deflate_stream){packed}, member->size, path, arena, error);
        source = inflated ? &inflated->source : NULL;
    }
    /* A writer that is told to skip the checksum, as PyTorch can be, leaves 0. */
    if (!source || (!member->crc32 && member->size))
        return source;
    return zip_checksum_attach(source, member->crc32, arena, error) ? source : NULL;
}

static bool read_members(struct member_list *list, struct reader *reader)
{
    const struct source *source = reader->source;
    struct zip_directory directory = {0};
    uint32_t magic = 0;
    if (!reader_copy(reader, 0, &magic, MIN(sizeof magic, source->size)))
        return false;
    bool is_found = find_directory(reader, &directory);
    if (reader->failed && (magic != ZIP_LOCAL_MAGIC || reader->error->code != ERROR_DAMAGED))
        return false;
    if (is_found ? directory.is_split : magic == ZIP_DESCRIPTOR_MAGIC)
        return fail(reader->error, ERROR_UNSUPPORTED,
                    "%s is one part of a split zip; join the parts first (zip -s 0)", source->path);
    /* A shifted directory is then that of a zip within this one, which is cut after it. */
    if (magic == ZIP_LOCAL_MAGIC && (!is_found || directory.shift))
        return zip_salvage(list, reader->error);
    if (!is_found)
        return fail(reader->error, ERROR_WRONG_KIND,
                    "%s is no zip archive, or has lost both its ends; " COPY_AGAIN, source->path);
    bool is_sound = read_directory(list, reader, &directory);
    if (!is_sound && !member_list_absorb(list, reader->error))
        return false;
    set_ends(list, directory.start);
    return is_sound || magic != ZIP_LOCAL_MAGIC || zip_salvage(list, reader->error);
}

const struct archive *zip_read(const struct source *source, struct arena *arena,
                               struct error *error)
{
    struct archive *archive = ARENA_NEW(arena, struct archive, 1, error);
    if (!archive)
        return NULL;
    *archive =
        (struct archive){.source = source, .may_have_backslashes = true, .open = open_member};
    AUTO(reader_free) struct reader reader = reader_on(source, error);
    AUTO(member_list_free) struct member_list list = {archive, arena};
    return read_members(&list, &reader) && member_list_finish(&list, error) ? archive : NULL;
}
