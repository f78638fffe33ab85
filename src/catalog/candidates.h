/* What a folder could be taken to mean: one model for each claimed folder in it, and every other.
 */
#pragma once

#include "catalog/discovery.h"
#include "formats/folder_rules.h"

/* Starts zeroed. */
struct candidates {
    size_t count;
    struct buffer names;   /* as a list for a message */
    const char *first;     /* the path of the first */
    struct location model; /* the first; without a format if its path is yet to be located */
    struct span folder;    /* the deepest that holds them all */
    struct buffer claimed; /* the path of each folder that stands for one of them */
    struct claim unmet;    /* of a folder whose files lead to no model; a ruin's, if there is one */
};

void candidates_free(struct candidates *candidates);

/* Asks the formats which model a folder stands for, unless it lies in one that is claimed. */
bool candidates_claim(struct candidates *candidates, struct store *store, const char *directory,
                      struct arena *arena, struct error *error);

/* Whether the folder is claimed, or lies in one that is. */
bool candidates_have_claimed(const struct candidates *candidates, struct span folder);

/* Adds what was found outside the claimed folders. The discovery must outlive the candidates. */
bool candidates_gather(struct candidates *candidates, const struct discovery *discovery,
                       struct error *error);
