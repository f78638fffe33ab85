/* What the caller asks of a match. */
#pragma once

#include "analysis/progress.h"

#include <stdbool.h>

struct match_options {
    double absolute; /* elements may also differ by absolute + relative * |b| */
    double relative;
    bool is_strict;             /* a weight whose place is unchecked fails */
    struct work_done *progress; /* its total grows as the search goes on */
};
