/* The records of a zip file, as PKWARE's APPNOTE lays them out. */
#pragma once

#include "archive/archive.h"

#define ZIP_LOCAL_MAGIC 0x04034B50
#define ZIP_CENTRAL_MAGIC 0x02014B50
#define ZIP_DESCRIPTOR_MAGIC 0x08074B50
#define ZIP_END_MAGIC 0x06054B50
#define ZIP64_END_MAGIC 0x06064B50
#define ZIP64_LOCATOR_MAGIC 0x07064B50

#define ZIP_FLAG_ENCRYPTED 1
#define ZIP_FLAG_DESCRIPTOR 8 /* the checksum and sizes come after the data */

#define PACKED __attribute__((packed))

/* What the local and the central header share. The name and the extra fields follow either. */
struct PACKED zip_entry {
    uint16_t version;
    uint16_t flags;
    uint16_t method;
    uint16_t time;
    uint16_t date;
    uint32_t crc32;
    uint32_t packed_size;
    uint32_t size;
    uint16_t name_size;
    uint16_t extra_size;
};

struct PACKED zip_local_header {
    uint32_t magic;
    struct zip_entry entry;
};

struct PACKED zip_central_header {
    uint32_t magic;
    uint8_t writer_version;
    uint8_t writer_system;
    struct zip_entry entry;
    uint16_t comment_size;
    uint16_t disk;
    uint32_t attributes;
    uint16_t unix_mode;
    uint32_t offset;
};

struct PACKED zip_end {
    uint32_t magic;
    uint16_t disk;
    uint16_t directory_disk;
    uint16_t count_on_disk;
    uint16_t count;
    uint32_t directory_size;
    uint32_t directory_offset;
    uint16_t comment_size;
};

struct PACKED zip64_locator {
    uint32_t magic;
    uint32_t disk;
    uint64_t offset;
    uint32_t disk_count;
};

struct PACKED zip64_end {
    uint32_t magic;
    uint64_t record_size;
    uint32_t versions;
    uint32_t disk;
    uint32_t directory_disk;
    uint64_t count_on_disk;
    uint64_t count;
    uint64_t directory_size;
    uint64_t directory_offset;
};

/* The member that an entry describes. `tail` is the name and the extra fields, and `offset` is the
 * header's field for that. */
struct archive_member zip_member_of(struct zip_entry entry, const char *tail, uint32_t offset);
