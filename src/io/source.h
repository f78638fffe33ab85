/* Bytes that a model is read from: a file as it was when opened, or memory. Any thread may read. */
#pragma once

#include "base/arena.h"

#include <sys/stat.h>
#include <time.h>

/* A checksum that a container keeps of a source, such as a zip's of a member. Once it has failed,
 * both of these always do. */
struct checksum {
    /* Takes in bytes that were read anyway. The read that completes the source verifies it. */
    bool (*note_read)(struct checksum *checksum, uint64_t offset, const char *bytes, size_t size,
                      struct error *error);
    /* Reads the whole source, unless the answer is known. */
    bool (*verify)(struct checksum *checksum, struct error *error);
};

/* Another kind of source is a struct that begins with this one. */
struct source {
    const char *path; /* for messages */
    uint64_t size;
    /* Fills `out` from a range that is known to lie within the size. */
    bool (*read)(const struct source *source, uint64_t offset, void *out, size_t size,
                 struct error *error);
    const char *bytes;         /* the whole content, if it is in memory */
    struct checksum *checksum; /* or NULL */

    /* As `read`, for one of many small steps: a file reads ahead, and remembers what it served. May
     * be NULL. */
    bool (*read_for_parser)(const struct source *source, uint64_t offset, void *out, size_t size,
                            struct error *error);
    const struct source *outer; /* that it lies in, as a member does in its archive; or NULL */
    dev_t device;               /* of the outermost file */
    ino_t inode;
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

/* As source_read, and lets the bytes count towards the source's checksum, if it has one. */
bool source_read_checked(const struct source *source, uint64_t offset, void *out, size_t size,
                         struct error *error);

/* True for a source without a checksum. */
bool source_verify(const struct source *source, struct error *error);

/* Extends `*crc` by a range of any size. */
bool source_crc32c(const struct source *source, uint64_t offset, uint64_t size, uint32_t *crc,
                   struct error *error);

bool fail_cut_header(const struct source *source, uint64_t needed, struct error *error);

/* As readlink: where the kernel says that an open file is now. */
ssize_t descriptor_path(int fd, char *out, size_t size);

/* For AUTO. */
void close_descriptor(const int *fd);
