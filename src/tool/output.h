/* Writes below one directory and nowhere else, and gives a file its name only once it is whole. */
#pragma once

#include "base/arena.h"

#include <limits.h>
#include <sys/stat.h>

struct destination {
    int fd;
    const char *path; /* for messages */
};

/* A name to be made. No link on the way to it is followed. */
struct output {
    int directory;
    int fd; /* of the file, under its temporary name */
    const char *name;
    char temporary[64]; /* empty unless that name exists */
    struct buffer path; /* for messages */
};

/* Call output_end whether or not this succeeds. The directories above it must exist. */
bool output_begin(struct output *output, const struct destination *destination,
                  const char *relative_path, struct error *error);

/* Removes whatever has not been committed. */
void output_end(struct output *output);

/* Whether something has that name already, and what. */
bool output_exists(const struct output *output, struct stat *status);

bool output_make_directory(struct output *output, struct error *error);
bool output_create_file(struct output *output, struct error *error);
bool output_create_link(struct output *output, const char *target, struct error *error);

/* Any number of threads may write. */
bool output_write(struct output *output, uint64_t offset, const char *bytes, size_t size,
                  struct error *error);

/* Moves the file or link to its name. */
bool output_commit(struct output *output, struct error *error);
