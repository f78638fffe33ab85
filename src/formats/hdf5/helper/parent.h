/* The socket to the process that started the helper. If that has gone, the helper exits. */
#pragma once

#include "base/span.h"
#include "formats/hdf5/protocol.h"

void send_parts(enum record_kind kind, const struct span *parts, size_t count);
#define SEND(kind, ...)                                                                            \
    send_parts(kind, (struct span[]){__VA_ARGS__}, COUNT_OF(((struct span[]){__VA_ARGS__})))
#define BYTES_OF(object) ((struct span){(const char *)&(object), sizeof(object)})

/* The range must lie within the file. */
void fetch(uint64_t offset, void *out, size_t size);

/* Without a call of this every few seconds of work, the helper is ended. */
void note_progress(void);
