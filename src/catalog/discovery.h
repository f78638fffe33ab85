/* What a search below a folder is asked for, and what it has found. */
#pragma once

#include "catalog/identify.h"

struct discovered {
    struct span name; /* its path below the folder; ends in a NUL */
    struct location location;
    bool is_by_name; /* a format's folder rules have found it, and no probe */
};

/* A file that had to be read to tell what it is. */
struct examined {
    struct span path; /* ends in a NUL */
    uint64_t stamp;   /* differs if the answer may */
    struct identity identity;
};

struct discovery {
    struct store *store;
    int depth;                       /* how many folders down to look */
    const struct discovery *earlier; /* of that folder, to spare files that have not changed */
    bool is_thorough;                /* also read files whose names say that they are no model */
    size_t enough; /* if set, stop after about so many models, or past the limit */
    bool notes_parts;

    struct buffer found;    /* of struct discovered, in version order */
    struct buffer examined; /* by path */
    struct buffer parts;    /* a path for each file that is by its name part of a model */
    /* The path of each folder below the top that needs a claim, outer first. */
    struct buffer claimants;
    /* The path of each outermost folder below the top that has no file at any depth. */
    struct buffer empty_folders;
    bool is_partial;             /* it has stopped at `enough` */
    const struct fault *failure; /* why the first file or folder that was passed over was */
    size_t entry_count;
    struct arena arena;
};

void discovery_free(struct discovery *discovery);

/* Notes that a file or folder cannot be read. False if the whole search has to end for that. */
bool pass_over(struct discovery *discovery, struct error *error);

/* The outermost of the claimants that holds every model that was found, or NULL. */
const char *wrapped_claimant(const struct discovery *discovery);
