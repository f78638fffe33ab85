#include "archive/zip_salvage.h"

#include "archive/zip_records.h"
#include "io/reader.h"

#include <inttypes.h>

#define SEARCH_SIZE (4 * KIB)

static uint64_t integer_at(const char *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

/* Whether a descriptor at `at` tells of just the data between `start` and itself. Its sizes take 4
 * or 8 bytes each, and only what comes after tells which. */
static bool take_descriptor(struct reader *reader, uint64_t start, uint64_t at,
                            struct archive_member *member)
{
    for (size_t width = 4; width <= 8; width += 4) {
        size_t size = 8 + 2 * width;
        const char *bytes = range_fits(at, size + 2, reader->source->size)
                                ? reader_view(reader, at, size + 2)
                                : NULL;
        if (!bytes || integer_at(bytes + 8, width) != at - start ||
            memcmp(bytes + size, "PK", 2) != 0)
            continue;
        member->crc32 = (uint32_t)integer_at(bytes + 4, 4);
        member->packed_size = at - start;
        member->size = integer_at(bytes + 8 + width, width);
        member->end = at + size;
        return true;
    }
    return false;
}

static bool find_descriptor(struct reader *reader, uint64_t start, struct archive_member *member)
{
    const uint32_t magic = ZIP_DESCRIPTOR_MAGIC;
    for (uint64_t at = start; range_fits(at, sizeof magic, reader->source->size);) {
        size_t size = MIN(SEARCH_SIZE, reader->source->size - at);
        const char *bytes = reader_view(reader, at, size);
        if (!bytes)
            return false;
        const char *found = memmem(bytes, size, &magic, sizeof magic);
        at += found ? (size_t)(found - bytes) : size - sizeof magic;
        if (found && take_descriptor(reader, start, at, member))
            return true;
        at++;
    }
    return false;
}

/* Adds the member whose header is at `*at`, and moves on. Fails where there is no whole one. */
static bool salvage_member(struct member_list *list, struct reader *reader, uint64_t *at)
{
    const struct source *source = reader->source;
    struct zip_local_header header;
    if (!range_fits(*at, sizeof header, source->size))
        return fail_cut_archive(source, NULL, 0, reader->error);
    if (!reader_copy(reader, *at, &header, sizeof header))
        return false;
    if (header.magic != ZIP_LOCAL_MAGIC)
        return fail(reader->error, ERROR_DAMAGED,
                    "%s is cut short or damaged: it has no directory at its end, and no member "
                    "after byte %" PRIu64 "; " COPY_AGAIN,
                    source->path, *at);
    size_t tail_size = (size_t)header.entry.name_size + header.entry.extra_size;
    uint64_t start = *at + sizeof header + tail_size;
    if (start > source->size)
        return fail_cut_archive(source, NULL, 0, reader->error);
    AUTO(free_pointer) char *tail = malloc(tail_size + 1);
    if (!tail)
        return fail_memory(reader->error);
    if (!reader_copy(reader, *at + sizeof header, tail, tail_size))
        return false;

    struct archive_member member = zip_member_of(header.entry, tail, 0);
    member.offset = *at;
    if (!add_fits(start, member.packed_size, &member.end))
        member.end = UINT64_MAX;
    if (header.entry.flags & ZIP_FLAG_DESCRIPTOR && !find_descriptor(reader, start, &member))
        member.packing = PACKING_UNFINISHED;
    if (reader->failed || !member_list_add(list, member, reader->error))
        return false;
    if (member.packing == PACKING_UNFINISHED)
        return fail_cut_archive(source, NULL, 0, reader->error);
    *at = member.end;
    return member.end <= source->size || fail_cut_archive(source, &member, start, reader->error);
}

bool zip_salvage(struct member_list *list, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(list->archive->source, error);
    list->members.size = 0;
    for (uint64_t at = 0; salvage_member(list, &reader, &at);) {
    }
    return list->archive->fault ? error->code == ERROR_DAMAGED : member_list_absorb(list, error);
}
