#include "mount/request.h"

#include "base/interrupt.h"
#include "mount/log.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* Programs do not expect EINTR from a file, so quick work is finished whatever signal arrives. */
#define PATIENCE_SECONDS 0.25

/* The kernel sends no interrupt for a read into its cache, so look whether the reader still lives.
 */
static bool is_interrupted(void *context)
{
    const struct request *request = context;
    if (fuse_session_exited(request->filesystem->session))
        return true;
    if (seconds_now() < request->started + PATIENCE_SECONDS)
        return false;
    pid_t reader = fuse_req_ctx(request->handle)->pid;
    return fuse_req_interrupted(request->handle) ||
           (reader > 0 && kill(reader, 0) != 0 && errno == ESRCH);
}

bool request_begin(struct request *request, fuse_req_t handle)
{
    request->handle = handle;
    request->filesystem = fuse_req_userdata(handle);
    request->tree = request->filesystem->tree;
    request->started = seconds_now();
    interrupt_hook = (struct interrupt_hook){is_interrupted, request};

    /* A link in the source can lead the search for models into this mount, while it holds a lock.
     */
    pid_t caller = fuse_req_ctx(handle)->pid;
    if (request->filesystem->arguments->tree.all && caller > 0 &&
        tgkill(getpid(), caller, 0) == 0) {
        fuse_reply_err(handle, ELOOP);
        return false;
    }
    return true;
}

void request_end(struct request *request)
{
    interrupt_hook = (struct interrupt_hook){0};
}

static int errno_for(enum error_code code)
{
    switch (code) {
    case ERROR_STALE: /* makes the kernel look the path up again, and find the new save */
        return ESTALE;
    case ERROR_INTERRUPTED:
        return EINTR;
    case ERROR_NO_MEMORY:
        return ENOMEM;
    case ERROR_NO_DESCRIPTORS:
        return ENFILE;
    default:
        return EIO;
    }
}

void request_fail(struct request *request)
{
    int number = errno_for(request->error.code);
    if (number != ESTALE && number != EINTR)
        log_failure(request->error.message);
    fuse_reply_err(request->handle, number);
}

static pthread_key_t buffer_key;
static _Thread_local struct buffer own_buffer;

static void free_own_buffer(void *buffer)
{
    buffer_free(buffer);
}

__attribute__((constructor)) static void create_buffer_key(void)
{
    pthread_key_create(&buffer_key, free_own_buffer);
}

/* Kept between requests: fresh memory of this size costs a page fault for every 4 KiB. */
char *request_buffer(struct request *request, size_t size)
{
    if (size > own_buffer.capacity || !own_buffer.data) {
        buffer_free(&own_buffer);
        pthread_setspecific(buffer_key, &own_buffer);
    }
    char *room = buffer_room(&own_buffer, size);
    return buffer_ok(&own_buffer, &request->error) ? room : NULL;
}
