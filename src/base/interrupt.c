#include "base/interrupt.h"

#include <time.h>

_Thread_local struct interrupt_hook interrupt_hook;

bool keep_going(struct error *error)
{
    if (interrupt_hook.is_interrupted && interrupt_hook.is_interrupted(interrupt_hook.context))
        return fail(error, ERROR_INTERRUPTED, "interrupted");
    return true;
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
