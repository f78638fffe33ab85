/* Questions to all the formats that smfs reads. Those about folders are in folder_rules.h. */
#pragma once

#include "model/format.h"

/* Ends in NULL. Of equal bids or claims, the first wins. */
extern const struct format *const all_formats[];

/* Asks them all about a file. The location's format is left NULL if none wants it. */
bool formats_probe(struct store *store, const struct source *source, struct location *location,
                   struct bid *bid, struct arena *arena, struct error *error);

/* Whether any takes a file of that name for part of a model. */
bool formats_own_name(struct span name);

/* See `is_companion` in struct format. */
bool formats_is_companion(struct span name);

/* Whether the file's name matches a list of struct file_names. */
bool is_named_as(const char *const *patterns, const char *path);

/* The format whose models are usually named as that file is, or NULL. */
const struct format *formats_by_name(const char *path);

/* Whether the extension suggests some format or archive, even one that smfs does not read. */
bool formats_know_extension(const char *path);

/* As name_foreign, for a file where a part of some other model was expected. It also knows what
 * smfs would open by itself. */
struct fault formats_name_misplaced(struct span head);

/* By the name of the destination. Fails for the extension of a format that is not written. */
const struct writer *formats_writer_for(const char *destination, const struct model *original,
                                        struct error *error);

/* Those of the one format that TF Serving loads. */
const struct serving_checks *formats_serving_checks(void);

/* The name of the format that has that `framework`. There has to be one. */
const char *formats_name_of(enum framework framework);
