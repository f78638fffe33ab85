/* The threads that take requests from the kernel. libfuse's own loop ends the mount when a new
 * thread finds no memory for its buffer; here that thread waits, and the others go on.
 * test_a_new_worker_that_gets_no_buffer_does_not_end_the_mount fails with libfuse's loop. */
#pragma once

#include "base/error.h"
#include "mount/fuse_api.h"

#define MOST_WORKERS 256

/* Serves on up to that many threads, until the filesystem is unmounted or a signal ends the
 * session. */
bool workers_run(struct fuse_session *session, size_t most_threads, struct error *error);
