/* What every FUSE request shares: being called off, failing, and memory for its reply. */
#pragma once

#include "mount/filesystem.h"

struct request {
    fuse_req_t handle;
    const struct filesystem *filesystem;
    struct tree *tree;
    _Atomic double next_look; /* at whether its reader is still waiting */
    atomic_bool is_abandoned;
    struct error error;
};

/* Returns false, having replied, if the request must not be served. */
bool request_begin(struct request *request, fuse_req_t handle);

/* For AUTO. */
void request_end(struct request *request);

/* Replies with the errno for the request's error, and logs the reason. */
void request_fail(struct request *request);

/* At least that many bytes, which belong to this thread; or NULL, with the error set. */
char *request_buffer(struct request *request, size_t size);
