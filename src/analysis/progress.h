/* How far a long job has come, for whoever wants to show it. Starts zeroed. */
#pragma once

#include <stdatomic.h>

/* In bytes. Any thread may add to either. */
struct work_done {
    atomic_uint_least64_t done;
    atomic_uint_least64_t total;
};
