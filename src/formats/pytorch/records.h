/* Finds the records in a PyTorch zip as torch.load does: without regard to case. */
#pragma once

#include "archive/archive.h"

struct record_index {
    const struct archive *zip;
    struct span folder;                   /* that holds the records, with its slash */
    const struct archive_member **sorted; /* as they are looked up */
};

/* The folder of a zip's members, if just one has that record. With more it is an archive. */
bool records_find_folder(const struct archive *zip, const char *record, struct span *folder);

/* Set the first two. */
bool record_index_build(struct record_index *index, struct arena *arena, struct error *error);

/* Fails with ERROR_MISSING_SHARD if there is none. Fails too if there are several, since torch.load
 * might take another than smfs does. */
const struct archive_member *record_find(const struct record_index *index, const char *name,
                                         struct error *error);

/* What follows the folder in a member's name; empty if it lies elsewhere. */
struct span record_name(const struct record_index *index, const struct archive_member *member);
