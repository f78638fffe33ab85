/* Reads a zip's directory. See archive/archive.h for finding and opening its members. */
#pragma once

#include "archive/archive.h"

/* Whether a file with these first bytes is a zip, if perhaps a cut one. */
static inline bool starts_as_zip(struct span head)
{
    return span_starts_with(head, "PK\3\4") || span_starts_with(head, "PK\5\6") ||
           span_starts_with(head, "PK\7\10PK\3\4");
}

/* Whether the first member comes after zeros, which some writers put there to align its data. */
static inline bool starts_as_padded_zip(struct span head)
{
    while (head.size && !head.data[0])
        head = span_from(head, 1);
    return span_starts_with(head, "PK\3\4");
}

/* Other data may come before the zip. If there is none at the end either, fails with
 * ERROR_WRONG_KIND. One that is cut is returned with its fault, and with the members that its local
 * headers show. The source must outlive the arena. */
const struct archive *zip_read(const struct source *source, struct arena *arena,
                               struct error *error);
