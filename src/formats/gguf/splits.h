/* The parts of a split are whole GGUF files, which find each other by their names:
 * NAME-00001-of-00003.gguf. The first that is there stands for the model. */
#pragma once

#include "model/format.h"

struct split_name {
    struct span stem; /* the path up to the part's number */
    unsigned number;  /* from 1 */
    unsigned count;   /* 0 if the path is not named as a part */
};

struct split_name split_name_of(const char *path);

const char *split_part_path(struct split_name split, unsigned number, struct arena *arena,
                            struct error *error);

/* Gives the bid its `whole`, if the file is a later part. */
bool split_find_whole(const struct probe *probe, struct bid *bid, struct error *error);

/* As a format's `version`. */
bool split_version(const struct location *location, struct model_version *version,
                   struct error *error);
