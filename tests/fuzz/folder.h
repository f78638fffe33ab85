/* A folder of model files, described by one input. The input is a protobuf message, so that one
 * mutator can reach into tables and graphs alike and keep every length right:
 *
 *     message Folder { uint32 flags = 1; repeated File file = 2; bytes notes = 3; }
 *     message File   { uint32 name = 1; bytes content = 2; repeated Entry entry = 3; }
 *     message Entry  { bytes key = 1; bytes value = 2; }
 *
 * `name` is a line of file_names.inc, counted from 0, so no input can write elsewhere. A file with
 * entries becomes a table of them, with sound checksums. */
#pragma once

#include "base/arena.h"

enum folder_flag {
    FOLDER_NO_VERIFY = 1,
    FOLDER_REPAIR_CHECKSUMS = 2, /* of a bundle's entries, to fit the data */
    FOLDER_REPAIR_SIZES = 4,     /* of a bundle's entries, to fit their shapes */
    FOLDER_SMALL_BLOCKS = 8,
    FOLDER_SNAPPY = 16,
    FOLDER_FIRST_FREE_FLAG = 32, /* from here on, each target has its own */
};

struct folder {
    struct arena arena;
    const char *path;
    uint64_t flags;
    struct span notes; /* for the target; they lie in the input */
    uint64_t written;  /* a bit for each name */
};

/* A new directory below $TMPDIR. */
struct folder folder_new(void);

const char *folder_path(struct folder *folder, struct span name);

/* Writes a file with a name of file_names.inc, and returns its path. */
const char *folder_add(struct folder *folder, const char *name, struct span content);

/* A new one, with the files of an input. */
struct folder folder_write(struct span input);
void folder_remove(struct folder *folder);
