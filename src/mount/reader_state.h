/* Whether the thread that made a request still wants its answer. */
#pragma once

#include <sys/types.h>

enum reader_state {
    READER_UNKNOWN, /* it is in another namespace, or hidden */
    READER_WAITING, /* perhaps with a signal such as a timer's, which can wait too */
    READER_LEAVING, /* it has died, or has been told to stop */
};

enum reader_state reader_state_of(pid_t thread);
