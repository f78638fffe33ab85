/* Bytes that a model is read from: a file as it was when opened, or memory. Any thread may read. */
#pragma once

#include "base/arena.h"

#include <sys/stat.h>
#include <time.h>

struct source {
    const char *path; /* for messages */
    uint64_t size;
    /* Fills `out` from a range that is known to lie within the size. */
    bool (*read)(const struct source *source, uint64_t offset, void *out, size_t size,
                 struct error *error);
    const char *bytes; /* the whole content, if it is in memory */

    /* The rest is set for files only. */
    struct timespec mtime;
    dev_t device;
    ino_t inode;
    int fd;                /* held open, so that deleting or replacing the file does no harm */
    const char *real_path; /* set if descriptors are scarce: opened again for each read instead */
};

/* Opens a regular file, which stays open until the arena is freed. */
struct source *source_open(const char *path, struct arena *arena, struct error *error);

/* The same for a descriptor, which it takes over even if it fails. */
struct source *source_adopt(int fd, const char *path, struct arena *arena, struct error *error);

struct source source_in_memory(struct span bytes, const char *path);

/* Reads every byte asked for. Fails with ERROR_CHANGED if the file has been written to since it
 * was opened, since bytes from before and after must not mix. */
bool source_read(const struct source *source, uint64_t offset, void *out, size_t size,
                 struct error *error);

/* Extends `*crc` by a range of any size. */
bool source_crc32c(const struct source *source, uint64_t offset, uint64_t size, uint32_t *crc,
                   struct error *error);

/* A copy of a file's source that reads it as it is now, and lives no longer than the original. */
bool source_as_now(const struct source *source, struct source *now, struct error *error);

/* Differs whenever size or mtime do. */
uint64_t source_version(const struct source *source);

/* Lets the process hold as many files as the system allows. For programs, not for the library. */
void raise_descriptor_limit(void);

/* For AUTO. */
void close_descriptor(const int *fd);
