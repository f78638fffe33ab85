/* The members of a zip or tar, under the names that they were stored with. An archive never
 * changes, and any thread may use it. */
#pragma once

#include "archive/holes.h"

enum packing {
    PACKING_STORED,
    PACKING_DEFLATED,
    PACKING_WITHOUT_HOLES,
    /* These cannot be opened. */
    PACKING_OTHER_METHOD,
    PACKING_ENCRYPTED,
    PACKING_UNFINISHED, /* the archive ends before it tells the size */
};

struct archive_member {
    struct span name;   /* any bytes, and a NUL after them */
    uint64_t size;      /* unpacked */
    unsigned char type; /* DT_REG, DT_DIR, DT_LNK, or DT_FIFO for whatever else */
    bool is_hard_link;  /* a DT_LNK whose target is another member's whole name */
    bool is_repeated;   /* it hides an earlier member of the same name */
    const char *target; /* of a tar's link; that of a zip's is its content */

    enum packing packing;
    uint64_t offset; /* of a tar's data, or of a zip's local header */
    uint64_t end;    /* where the next part of the archive starts */
    uint64_t packed_size;
    struct extents extents; /* if it is stored without its holes */
    uint32_t crc32;
    uint16_t method;
};

struct archive {
    const struct source *source;
    const struct archive_member *members; /* by name; of those that share one, the last */
    size_t count;
    /* Set if it is cut or damaged. The members are then those that could still be found, and the
     * last may be one whose reads fail with "holds N of M bytes" where the archive ends. */
    const struct fault *fault;
    bool may_have_backslashes; /* for slashes, as zips from Windows do */

    const struct source *(*open)(const struct archive *archive, const struct archive_member *member,
                                 const char *path, struct arena *arena, struct error *error);
};

static inline const struct archive_member *archive_find(const struct archive *archive,
                                                        struct span name)
{
    return span_search(name, archive->members, archive->count, sizeof *archive->members);
}

/* A member's bytes, with its checksum if it has one, under the path "ARCHIVE/NAME". It takes no
 * descriptor, and must not outlive the archive. A failure is about this member alone. */
const struct source *archive_open(const struct archive *archive,
                                  const struct archive_member *member, struct arena *arena,
                                  struct error *error);

/* The same under another path, which must last as long. */
const struct source *archive_open_as(const struct archive *archive,
                                     const struct archive_member *member, const char *path,
                                     struct arena *arena, struct error *error);

/* For the readers of zip and tar. Starts zeroed but for the first two. */
struct member_list {
    struct archive *archive;
    struct arena *arena;
    struct buffer members;
    uint64_t name_bytes; /* and those of links and extents */
};

void member_list_free(struct member_list *list);

/* Keeps a copy of the name. */
bool member_list_add(struct member_list *list, struct archive_member member, struct error *error);

/* Makes the error the archive's fault if it is damage, and otherwise passes it on. */
bool member_list_absorb(struct member_list *list, struct error *error);

/* Sorts, and hands the members to the archive. */
bool member_list_finish(struct member_list *list, struct error *error);

/* Says that the archive ends too soon, within the data of a member or else NULL. Returns false. */
bool fail_cut_archive(const struct source *source, const struct archive_member *member,
                      uint64_t data_offset, struct error *error);
