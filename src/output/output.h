/* Writes below one directory and nowhere else, and gives a file its name only once it is whole. */
#pragma once

#include "base/arena.h"

#include <stdatomic.h>
#include <sys/stat.h>

struct destination {
    int fd;
    const char *path; /* for messages */
};

/* Makes the names in the directory last through a power cut. */
bool destination_sync(const struct destination *destination, struct error *error);

/* A name to be made. No link on the way to it is followed. */
struct output {
    int directory;
    int fd; /* of the file, until it is committed */
    const char *name;
    char temporary[64];   /* empty unless that name exists */
    struct buffer path;   /* for messages */
    struct stat replaced; /* whose owner and mode it takes; zeroed if there is none */
    mode_t withheld;      /* permissions that it may not have; set this before it is made */
    bool is_durable;
    atomic_bool failed_to_write; /* and not to read what it was to hold */
};

/* One that has not been begun, and may be ended. */
#define NO_OUTPUT ((struct output){.directory = -1, .fd = -1})

/* Call output_end whether or not this succeeds. The directories above it must exist. */
bool output_begin(struct output *output, const struct destination *destination,
                  const char *relative_path, struct error *error);

/* Removes whatever has not been committed, but for a directory that is not empty. */
void output_end(struct output *output);

/* Whether something has that name already, and what. */
bool output_exists(const struct output *output, struct stat *status);

/* Has it take the owner and the mode of what it stands in for, if that path leads to anything. A
 * file does that by itself for the one that has its name. */
void output_take_after(struct output *output, int directory, const char *path);

bool output_make_directory(struct output *output, struct error *error);

/* Where the filesystem allows, a file has no name at all until it is committed, so that not even
 * SIGKILL leaves any of it. Elsewhere it has a hidden name, as links and directories do. */
bool output_create_file(struct output *output, struct error *error);
bool output_create_link(struct output *output, const char *target, struct error *error);
bool output_create_directory(struct output *output, struct error *error);

/* A second name for a file in the same directory. */
bool output_create_hard_link(struct output *output, const char *name, struct error *error);

/* A file that is to be synced. */
bool output_create_durable(struct output *output, struct error *error);

/* Any number of threads may write. */
bool output_write(struct output *output, uint64_t offset, struct span bytes, struct error *error);

bool output_sync(struct output *output, struct error *error);

/* Moves it to its name, in place of what is there. */
bool output_commit(struct output *output, struct error *error);

/* The same, but fails if the name is taken. */
bool output_commit_new(struct output *output, struct error *error);
