/* Lets whoever waits for a long computation call it off. Each thread has its own hook. */
#pragma once

#include "base/error.h"

struct interrupt_hook {
    bool (*is_interrupted)(void *context); /* may be called from several threads at once */
    void *context;
};

extern _Thread_local struct interrupt_hook interrupt_hook;

/* Every loop whose length a model decides calls this now and then. */
bool keep_going(struct error *error);

/* Seconds on a clock that never jumps. */
double seconds_now(void);
