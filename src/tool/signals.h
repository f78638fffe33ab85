/* Lets a command that writes files remove what is unfinished before a signal ends it. */
#pragma once

/* From now on such a signal only makes keep_going fail. */
void signals_defer(void);

/* Ends the process by the signal that came meanwhile, if any did. */
void signals_deliver(void);
