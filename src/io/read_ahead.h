/* The few ranges of files that parsers read last, for the whole process. On a bucket every call is
 * a round trip, so many small steps have to become a few large reads. Any thread may call these. */
#pragma once

#include "base/buffer.h"

/* Copies as much as is at hand of the start of that range, and returns how much. */
size_t read_ahead_copy(const void *file, uint64_t offset, void *out, size_t size);

/* How much to read at that offset: more, the longer reading has gone straight on; or 0. */
size_t read_ahead_advice(const void *file, uint64_t offset);

/* Takes over the bytes, unless memory runs out. */
void read_ahead_keep(const void *file, uint64_t offset, struct buffer *bytes);

void read_ahead_forget(const void *file);
