#include "mount/request.h"

#include "base/interrupt.h"
#include "mount/log.h"
#include "mount/reader_state.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* Programs do not expect EINTR from a file, so quick work is finished whatever signal arrives. */
#define LOOK_EVERY_SECONDS 0.25

/* The kernel sends no interrupt for a read into its cache, and sends one for any timer, so the
 * reader itself is asked where that can be done. */
static bool is_interrupted(void *context)
{
    struct request *request = context;
    double now = seconds_now();
    if (now > request->next_look) {
        request->next_look = now + LOOK_EVERY_SECONDS;
        enum reader_state state = reader_state_of(fuse_req_ctx(request->handle)->pid);
        if (state == READER_LEAVING ||
            (state == READER_UNKNOWN && fuse_req_interrupted(request->handle)))
            request->is_abandoned = true;
    }
    return request->is_abandoned || fuse_session_exited(request->filesystem->session);
}

bool request_begin(struct request *request, fuse_req_t handle)
{
    request->handle = handle;
    request->filesystem = fuse_req_userdata(handle);
    request->tree = request->filesystem->tree;
    atomic_init(&request->next_look, seconds_now() + LOOK_EVERY_SECONDS);
    atomic_init(&request->is_abandoned, false);
    interrupt_hook = (struct interrupt_hook){is_interrupted, request};

    /* The search for models keeps out of this mount, but a link can change under it. */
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
