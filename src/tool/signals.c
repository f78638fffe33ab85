#include "tool/signals.h"

#include "base/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int caught_signal;

static void catch_signal(int number)
{
    caught_signal = number;
}

static bool was_signalled(void *unused)
{
    return caught_signal;
}

void signals_defer(void)
{
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(stopping); i++)
        if (signal(stopping[i], catch_signal) == SIG_IGN)
            signal(stopping[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    interrupt_hook.is_interrupted = was_signalled;
}

void signals_deliver(void)
{
    if (caught_signal) {
        signal(caught_signal, SIG_DFL);
        raise(caught_signal);
    }
}
