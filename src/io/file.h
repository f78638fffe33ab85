/* A file as a source. It serves the bytes that it had when it was opened, or fails. A function
 * here that takes a source treats one that is no file as one that never changes. */
#pragma once

#include "io/source.h"

/* For the store, through which all else opens files. Opens a regular file, which stays open until
 * the arena is freed. */
struct source *source_open(const char *path, struct arena *arena, struct error *error);

/* The same for a descriptor, which it takes over even if it fails. */
struct source *source_adopt(int fd, const char *path, struct arena *arena, struct error *error);

/* Lets the process hold as many files as the system allows. For programs, not for the library. */
void raise_descriptor_limit(void);

/* Reads a small file whole, in one call, so that none of it is lost if it is touched later. */
bool file_remember(const struct source *source, struct error *error);

/* These two speak of the archive, for a source that lies in one. */

/* Differs between two openings of a path, unless they gave the same file in the same state. */
uint64_t file_identity(const struct source *source);

/* Fails with ERROR_CHANGED if the file has another size now, or a change has cost a read. */
bool file_check_unchanged(const struct source *source, struct error *error);

/* For a format that can tell by its own checksums what still holds: one version of a file, which
 * fails with ERROR_CHANGED at any sign of another. It lives no longer than the file. */
struct edition {
    struct source source;
    struct file *file;
    uint64_t version;
    bool is_original;
};

/* Each returns the source to read. The second returns NULL if it fails. */
const struct source *edition_as_opened(struct edition *edition, const struct source *source);
const struct source *edition_as_now(struct edition *edition, const struct source *source,
                                    struct error *error);

/* Tells file_check_unchanged that the format has found bytes to differ. */
void edition_report_change(const struct edition *edition);
