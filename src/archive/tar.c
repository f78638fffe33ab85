#include "archive/tar.h"

#include "archive/inflated.h"
#include "base/interrupt.h"
#include "base/limits.h"
#include "io/slice.h"

#include <dirent.h>

struct tar_reader {
    const struct source *source;
    source_grower *grow;
    void *context;
    uint64_t at;
    struct tar_entry next;
    struct member_list list;
    struct error *error;
};

static void tar_reader_free(struct tar_reader *tar)
{
    tar_entry_clear(&tar->next);
    member_list_free(&tar->list);
}

bool starts_as_tar(struct span head)
{
    return tar_header_has_magic(head) ||
           (head.size >= TAR_BLOCK_SIZE &&
            tar_header_has_right_checksum((const struct tar_header *)head.data));
}

static bool fail_header(const struct tar_reader *tar, uint64_t offset)
{
    return fail(tar->error, ERROR_DAMAGED,
                "%s is damaged: the tar header at byte %" PRIu64
                " is wrong, so the members from there on are lost; " COPY_AGAIN,
                tar->source->path, offset);
}

/* Moves past `size` bytes and their padding, which are the member's data if there is one. */
static bool pass_over(struct tar_reader *tar, uint64_t size, const struct archive_member *member)
{
    uint64_t start = tar->at;
    tar->at += divide_up(size, TAR_BLOCK_SIZE) * TAR_BLOCK_SIZE;
    if (tar->grow && !tar->grow(tar->context, tar->at, tar->error))
        return false;
    return range_fits(start, size, tar->source->size) ||
           fail_cut_archive(tar->source, size ? member : NULL, start, tar->error);
}

static bool take(struct tar_reader *tar, void *out, size_t size)
{
    uint64_t start = tar->at;
    return keep_going(tar->error) && pass_over(tar, size, NULL) &&
           source_read_step(tar->source, start, out, size, tar->error);
}

static bool is_within_limit(const struct tar_reader *tar, uint64_t header_size)
{
    return header_size <= LIMIT_TAR_HEADER_BYTES ||
           fail(tar->error, ERROR_LIMIT,
                "%s has an extended header of more than %zu MiB, which is past the limit; see "
                "LIMITS in smfs(1)",
                tar->source->path, LIMIT_TAR_HEADER_BYTES / MIB);
}

static bool take_text(struct tar_reader *tar, struct buffer *text, uint64_t size)
{
    if (!is_within_limit(tar, size))
        return false;
    text->size = 0;
    char *room = buffer_room(text, size);
    if (!buffer_ok(text, tar->error) || !take(tar, room, size))
        return false;
    text->size = size;
    return true;
}

static bool read_pax_header(struct tar_reader *tar, uint64_t size)
{
    AUTO(buffer_free) struct buffer text = {0};
    uint64_t start = tar->at;
    return is_within_limit(tar, tar->next.map.size) && take_text(tar, &text, size) &&
           (tar_entry_take_pax(&tar->next, buffer_span(&text)) || fail_header(tar, start));
}

/* Lines of numbers, the first of which counts the extents, padded to whole blocks. */
static bool read_map_in_data(struct tar_reader *tar)
{
    struct tar_entry *next = &tar->next;
    AUTO(buffer_free) struct buffer text = {0};
    uint64_t start = tar->at;
    next->map.size = 0;
    for (size_t count = 0; !count || (count - 1) / 2 < *BUFFER_ITEMS(&next->map, uint64_t);
         count = BUFFER_COUNT(&next->map, uint64_t)) {
        char block[TAR_BLOCK_SIZE];
        if (next->size < sizeof block)
            return fail_header(tar, start);
        if (!is_within_limit(tar, tar->at - start) || !take(tar, block, sizeof block))
            return false;
        next->size -= sizeof block;
        buffer_add(&text, block, strnlen(block, sizeof block));
        struct span lines = span_head(buffer_span(&text),
                                      text.size - span_after_last(buffer_span(&text), '\n').size);
        if (!span_strip_suffix(&lines, "\n") || !tar_entry_take_numbers(next, lines, '\n'))
            return fail_header(tar, start);
        text.size -= lines.size + 1;
        memmove(text.data, text.data + lines.size + 1, text.size);
        if (!buffer_ok(&text, tar->error) || !buffer_ok(&next->map, tar->error))
            return false;
    }
    return true;
}

static bool read_extents(struct tar_reader *tar, struct archive_member *member)
{
    struct tar_entry *next = &tar->next;
    uint64_t header_at = tar->at - TAR_BLOCK_SIZE;
    if ((next->has_map_in_data && !read_map_in_data(tar)) || !buffer_ok(&next->map, tar->error))
        return false;
    const uint64_t *numbers = BUFFER_ITEMS(&next->map, uint64_t);
    size_t first = next->has_map_in_data;
    size_t count = (BUFFER_COUNT(&next->map, uint64_t) - first) / 2;
    struct extent *extents = ARENA_NEW(tar->list.arena, struct extent, count, tar->error);
    if (!extents)
        return false;
    for (size_t i = 0; i < count; i++)
        extents[i] = (struct extent){numbers[first + 2 * i], numbers[first + 2 * i + 1]};
    member->packing = PACKING_WITHOUT_HOLES;
    member->extents = (struct extents){extents, count};
    return extents_lay_out(extents, count, next->size_with_holes, next->size) ||
           fail_header(tar, header_at);
}

static bool complete_entry(struct tar_reader *tar, const struct tar_header *header)
{
    uint64_t header_at = tar->at - TAR_BLOCK_SIZE;
    bool goes_on;
    bool is_sound = tar_entry_take_header(&tar->next, header, &goes_on);
    while (is_sound && goes_on) {
        char block[TAR_BLOCK_SIZE];
        if (!is_within_limit(tar, tar->at - header_at) || !take(tar, block, sizeof block))
            return false;
        is_sound = tar_entry_take_map_block(&tar->next, block, &goes_on);
    }
    return is_sound || fail_header(tar, header_at);
}

static unsigned char type_of(char flag, struct span name)
{
    if (flag == '1' || flag == '2')
        return DT_LNK;
    if (flag == '5' || flag == 'D' || span_ends_with(name, "/"))
        return DT_DIR;
    return flag == '\0' || strchr("07S", flag) ? DT_REG : DT_FIFO;
}

static bool read_member(struct tar_reader *tar, const struct tar_header *header)
{
    struct tar_entry *next = &tar->next;
    struct archive_member member = {.is_hard_link = header->type == '1'};
    bool has_data = header->type < '1' || header->type > '6';
    if (!complete_entry(tar, header) ||
        (has_data && next->is_sparse && !read_extents(tar, &member)))
        return false;
    member.name = span_of(buffer_text(&next->name));
    member.type = type_of(header->type, member.name);
    member.target = member.type == DT_LNK ? buffer_text(&next->target) : NULL;
    member.offset = tar->at;
    member.packed_size = has_data ? next->size : 0;
    member.size = member.packing == PACKING_STORED ? member.packed_size : next->size_with_holes;
    /* A file that was named twice is the second time a link to itself. */
    bool is_repeat = member.is_hard_link && member.target && span_is(member.name, member.target);
    bool read = buffer_ok(&next->name, tar->error) && buffer_ok(&next->target, tar->error) &&
                (is_repeat || member_list_add(&tar->list, member, tar->error)) &&
                pass_over(tar, member.packed_size, &member);
    tar_entry_clear(next);
    return read;
}

static bool read_entry(struct tar_reader *tar, const struct tar_header *header)
{
    uint64_t size;
    if (!tar_header_has_right_checksum(header) || !tar_header_size(header, &size) ||
        MAX(size, tar->next.size) > INT64_MAX / 2)
        return fail_header(tar, tar->at - TAR_BLOCK_SIZE);
    switch (header->type) {
    case 'L':
        return take_text(tar, &tar->next.name, size);
    case 'K':
        return take_text(tar, &tar->next.target, size);
    case 'x':
    case 'X':
        return read_pax_header(tar, size);
    case 'g': /* pax's settings for the whole archive, such as git's commit */
    case 'V': /* a label */
        return pass_over(tar, size, NULL);
    default:
        return read_member(tar, header);
    }
}

static bool is_blank(const struct tar_header *header)
{
    static const struct tar_header blank;
    return memcmp(header, &blank, sizeof blank) == 0;
}

/* Two blank blocks end a tar, though some writers leave one. A blank one among others was wiped. */
static bool read_entries(struct tar_reader *tar)
{
    struct tar_header header;
    do {
        if (!take(tar, &header, sizeof header))
            return false;
    } while (!is_blank(&header) && read_entry(tar, &header));
    if (!is_blank(&header))
        return false;
    uint64_t end = tar->at - TAR_BLOCK_SIZE;
    if (!take(tar, &header, sizeof header))
        return tar->error->code == ERROR_DAMAGED;
    return is_blank(&header) || fail_header(tar, end);
}

static const struct source *open_member(const struct archive *archive,
                                        const struct archive_member *member, const char *path,
                                        struct arena *arena, struct error *error)
{
    struct region region = {archive->source, member->offset, member->packed_size};
    const struct source *stored = slice_open(region, path, arena, error);
    if (!stored || member->packing == PACKING_STORED)
        return stored;
    uint64_t limit = inflation_limit(member->packed_size);
    return member->size <= limit || fail_inflation(path, limit, error)
               ? holes_open(stored, member->extents, member->size, arena, error)
               : NULL;
}

struct archive *tar_read_growing(const struct source *source, source_grower *grow, void *context,
                                 struct arena *arena, struct error *error)
{
    struct archive *archive = ARENA_NEW(arena, struct archive, 1, error);
    if (!archive)
        return NULL;
    *archive = (struct archive){.source = source, .open = open_member};
    AUTO(tar_reader_free)
    struct tar_reader tar = {source, grow, context, .list = {archive, arena}, .error = error};
    bool read = read_entries(&tar) || member_list_absorb(&tar.list, error);
    return read && member_list_finish(&tar.list, error) ? archive : NULL;
}

const struct archive *tar_read(const struct source *source, struct arena *arena,
                               struct error *error)
{
    return tar_read_growing(source, NULL, NULL, arena, error);
}
