#include "archive/zip_records.h"

#include <dirent.h>

#define EXTRA_ZIP64 0x0001

#define METHOD_STORED 0
#define METHOD_DEFLATED 8

static struct span find_extra(struct span extra, uint16_t wanted)
{
    for (uint16_t head[2]; extra.size >= sizeof head;
         extra = span_from(extra, sizeof head + head[1])) {
        memcpy(head, extra.data, sizeof head);
        if (head[0] == wanted)
            return span_head(span_from(extra, sizeof head), head[1]);
    }
    return SPAN("");
}

/* A field that is full has its real value next in the zip64 extra. */
static uint64_t widen(uint32_t field, struct span *zip64)
{
    uint64_t value = field;
    if (field == UINT32_MAX && zip64->size >= sizeof value) {
        memcpy(&value, zip64->data, sizeof value);
        *zip64 = span_from(*zip64, sizeof value);
    }
    return value;
}

static enum packing packing_of(struct zip_entry entry)
{
    if (entry.flags & ZIP_FLAG_ENCRYPTED)
        return PACKING_ENCRYPTED;
    if (entry.method == METHOD_STORED)
        return PACKING_STORED;
    return entry.method == METHOD_DEFLATED ? PACKING_DEFLATED : PACKING_OTHER_METHOD;
}

struct archive_member zip_member_of(struct zip_entry entry, const char *tail, uint32_t offset)
{
    struct span name = {tail, entry.name_size};
    struct span extra = {tail + entry.name_size, entry.extra_size};
    struct span zip64 = find_extra(extra, EXTRA_ZIP64);
    struct archive_member member = {
        .name = name,
        .type = span_ends_with(name, "/") || span_ends_with(name, "\\") ? DT_DIR : DT_REG,
        .packing = packing_of(entry),
        .crc32 = entry.crc32,
        .method = entry.method,
    };
    member.size = widen(entry.size, &zip64);
    member.packed_size = widen(entry.packed_size, &zip64);
    member.offset = widen(offset, &zip64);
    return member;
}
