/* Zstandard frames that are small enough to decompress in one go. */
#pragma once

#include "base/error.h"

/* Appends what one or more whole frames hold; they need not state their size. Fails with
 * ERROR_DAMAGED if they do not decompress, and with ERROR_LIMIT if they hold more than `limit`
 * bytes. `what` names them at the start of the message. */
bool zstd_decompress(struct span packed, size_t limit, struct buffer *out, const char *what,
                     struct error *error);
