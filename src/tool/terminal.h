/* Where standard output goes. */
#pragma once

#include "view/people/screen.h"

/* COLUMNS gives the width, also of a pipe. There is colour only on a terminal, and not with
 * NO_COLOR. */
struct screen output_screen(void);
