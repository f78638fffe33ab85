#include "archive/archive.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "base/limits.h"

#include <inttypes.h>

static const char *name_of_method(uint16_t method)
{
    switch (method) {
    case 9:
        return "Deflate64";
    case 12:
        return "bzip2";
    case 14:
        return "LZMA";
    case 93:
        return "zstd";
    case 95:
        return "xz";
    default:
        return "a rare method";
    }
}

static bool can_unpack(const struct archive_member *member, const char *path, struct error *error)
{
    switch (member->packing) {
    case PACKING_OTHER_METHOD:
        return fail(error, ERROR_UNSUPPORTED,
                    "%s is compressed with %s, and smfs reads only deflate; unpack the archive "
                    "first (7z x)",
                    path, name_of_method(member->method));
    case PACKING_ENCRYPTED:
        return fail(error, ERROR_UNSUPPORTED,
                    "%s is encrypted; unpack the archive first, with its password", path);
    case PACKING_UNFINISHED:
        return fail(error, ERROR_DAMAGED,
                    "%s is cut short, since the archive ends within it; " COPY_AGAIN, path);
    default:
        return true;
    }
}

const struct source *archive_open(const struct archive *archive,
                                  const struct archive_member *member, struct arena *arena,
                                  struct error *error)
{
    const char *path =
        arena_printf(arena, error, "%s/%s", archive->source->path, member->name.data);
    return path ? archive_open_as(archive, member, path, arena, error) : NULL;
}

const struct source *archive_open_as(const struct archive *archive,
                                     const struct archive_member *member, const char *path,
                                     struct arena *arena, struct error *error)
{
    return can_unpack(member, path, error) ? archive->open(archive, member, path, arena, error)
                                           : NULL;
}

void member_list_free(struct member_list *list)
{
    buffer_free(&list->members);
}

bool member_list_add(struct member_list *list, struct archive_member member, struct error *error)
{
    list->name_bytes += member.name.size + (member.target ? strlen(member.target) : 0) +
                        member.extents.count * sizeof(struct extent);
    if (BUFFER_COUNT(&list->members, struct archive_member) >= LIMIT_ARCHIVE_MEMBERS ||
        list->name_bytes > LIMIT_ALL_NAME_BYTES)
        return fail(error, ERROR_LIMIT,
                    "%s has more than %d members or %zu MiB of names, which is past the limit; "
                    "see LIMITS in smfs(1)",
                    list->archive->source->path, LIMIT_ARCHIVE_MEMBERS, LIMIT_ALL_NAME_BYTES / MIB);
    if (!keep_going(error) || !arena_keep(list->arena, &member.name, error) ||
        (member.target &&
         !(member.target = arena_copy(list->arena, span_of(member.target), error))))
        return false;
    BUFFER_PUSH(&list->members, member);
    return buffer_ok(&list->members, error);
}

bool member_list_absorb(struct member_list *list, struct error *error)
{
    return error->code == ERROR_DAMAGED && (list->archive->fault = arena_fault(list->arena, error));
}

static int name_order(const void *a, const void *b)
{
    const struct archive_member *first = a;
    const struct archive_member *second = b;
    int order = span_compare(first->name, second->name);
    return order ? order : ORDER(second->offset, first->offset);
}

bool member_list_finish(struct member_list *list, struct error *error)
{
    struct archive_member *members = BUFFER_ITEMS(&list->members, struct archive_member);
    size_t count = BUFFER_COUNT(&list->members, struct archive_member);
    sort_items(members, count, sizeof *members, name_order);
    for (size_t i = 1; i < count; i++)
        members[i - 1].is_repeated = span_equal(members[i - 1].name, members[i].name);
    list->archive->count = drop_repeats(members, count, sizeof *members, span_order);
    list->archive->members = arena_adopt(list->arena, &list->members, error);
    return list->archive->members;
}

bool fail_cut_archive(const struct source *source, const struct archive_member *member,
                      uint64_t data_offset, struct error *error)
{
    if (!member)
        return fail(error, ERROR_DAMAGED,
                    "%s is cut short after %" PRIu64
                    " bytes, so members may be missing; " COPY_AGAIN,
                    source->path, source->size);
    return fail(error, ERROR_DAMAGED,
                "%s is cut short: it holds %" PRIu64 " of %" PRIu64
                " %s of %s, and nothing that came after; " COPY_AGAIN,
                source->path, source->size - MIN(data_offset, source->size), member->packed_size,
                member->packing == PACKING_DEFLATED ? "compressed bytes" : "bytes",
                show(member->name).text);
}
