/* Messages go to standard error, and to syslog once the daemon has left its terminal. */
#pragma once

#include "base/util.h"

void log_message(const char *format, ...) PRINTF_LIKE(1, 2);

/* For failed requests: drops repeats and floods, since one bad tensor can fail a million reads. */
void log_failure(const char *message);

/* Takes libfuse's messages too. */
void log_to_syslog(void);
