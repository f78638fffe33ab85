/* Bytes that a model is read from: a file as it was when opened, or memory. Any thread may read. */
#pragma once

#include "base/arena.h"

#include <sys/stat.h>
#include <time.h>

/* The most that a checksum may cover besides a tensor, and still count as that tensor's own. */
#define LARGEST_HEADER (16 * KIB)

/* What is no larger than this is verified before any of it is served. */
#define LARGEST_VERIFIED_FIRST (16 * MIB)

enum verification {
    VERIFY_SMALL_FIRST, /* as VERIFY_FIRST up to LARGEST_VERIFIED_FIRST, and above that as read */
    /* The last read of a tensor verifies it, so nothing is read twice. This suits a reader that
     * takes whole tensors, and drops what it has made of one that fails. */
    VERIFY_AS_READ,
    VERIFY_FIRST, /* no byte is served before the whole has been verified */
    VERIFY_NEVER,
};

/* For something of that size which has a checksum to itself. */
static inline bool is_verified_first(enum verification verification, uint64_t size)
{
    return verification == VERIFY_FIRST ||
           (verification == VERIFY_SMALL_FIRST && size <= LARGEST_VERIFIED_FIRST);
}

/* A checksum that a container keeps of a source, such as a zip's of a member. Once it has failed,
 * both of these always do. */
struct checksum {
    /* Reads all that the checksum covers, unless the answer is known. */
    bool (*verify)(struct checksum *checksum, struct error *error);
    /* Optional: takes in bytes of `source` that were read anyway. The last of them verifies it. */
    bool (*note_read)(struct checksum *checksum, uint64_t offset, const char *bytes, size_t size,
                      struct error *error);
    const struct source *source;
};

/* Another kind of source is a struct that begins with this one. */
struct source {
    const char *path; /* for messages */
    uint64_t size;
    /* Fills `out` from a range that is known to lie within the size. */
    bool (*read)(const struct source *source, uint64_t offset, void *out, size_t size,
                 struct error *error);
    const char *bytes;         /* the whole content, if it is in memory */
    struct checksum *checksum; /* its own, or that of what it was taken from; or NULL */

    /* As `read`, for one of many small steps: a file reads ahead, and remembers what it served. May
     * be NULL. */
    bool (*read_for_parser)(const struct source *source, uint64_t offset, void *out, size_t size,
                            struct error *error);
    const struct source *outer; /* that it lies in, as a member does in its archive; or NULL */
    dev_t device;               /* of the outermost file */
    ino_t inode;
    mode_t withheld; /* what a copy may not allow, since that file does not */
};

/* A range of a source, to come back to later. A zeroed region is absent. */
struct region {
    const struct source *source;
    uint64_t offset;
    uint64_t size;
};

static inline struct region whole_of(const struct source *source)
{
    return (struct region){source, 0, source->size};
}

struct source source_in_memory(struct span bytes, const char *path);

/* Reads every byte asked for. Fails with ERROR_CHANGED if the file has been written to since it
 * was opened, since bytes from before and after must not mix. */
bool source_read(const struct source *source, uint64_t offset, void *out, size_t size,
                 struct error *error);

/* The same, for one of many small steps that may lie close together. */
bool source_read_step(const struct source *source, uint64_t offset, void *out, size_t size,
                      struct error *error);

/* As source_read, from an offset within a region such as a tensor. A checksum that covers more than
 * the region and a header is verified first, since its readers may never come to the rest. */
bool region_read(struct region region, uint64_t offset, void *out, size_t size,
                 enum verification verification, struct error *error);

/* True for a source without a checksum. */
bool source_verify(const struct source *source, struct error *error);

/* Has the source fail as if by a checksum, with the error: its bytes are known not to be trusted.
 */
bool source_distrust(struct source *source, struct arena *arena, struct error *error);

/* The checksum of what gave `crc`, followed by the data. */
typedef uint32_t crc_extender(uint32_t crc, const void *data, size_t size);

/* Each extends `*crc` by a range of any size. */
bool source_crc(const struct source *source, crc_extender *extend, uint64_t offset, uint64_t size,
                uint32_t *crc, struct error *error);
bool source_crc32c(const struct source *source, uint64_t offset, uint64_t size, uint32_t *crc,
                   struct error *error);

/* By their bytes, once those have been verified. */
bool sources_compare(const struct source *a, const struct source *b, bool *differ,
                     struct error *error);

/* All permissions of those who may not read a file, to withhold from a copy of it. */
mode_t closed_to(const struct stat *original);

bool fail_cut_header(const struct source *source, uint64_t needed, struct error *error);

/* As readlink: where the kernel says that an open file is now. */
ssize_t descriptor_path(int fd, char *out, size_t size);

/* For AUTO. */
void close_descriptor(const int *fd);
