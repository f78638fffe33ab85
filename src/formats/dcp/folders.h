/* The names of a save's files, and which folders are saves. */
#pragma once

#include "formats/folder_rules.h"

#define METADATA_NAME ".metadata"
#define PIECES_SUFFIX ".distcp"

extern const struct folder_rules dcp_folder_rules;

/* Whether the name is that of a rank's file, such as "__3_0.distcp" or "__3.metadata". */
bool dcp_rank_of(struct span name, uint64_t *rank);

/* Each of these does the job of the member of struct format with that name. */
bool dcp_probe(const struct probe *probe, struct bid *bid, struct error *error);
bool dcp_owns_name(struct span name);
bool dcp_is_companion(struct span name);
bool dcp_version(const struct location *location, struct model_version *version,
                 struct error *error);
