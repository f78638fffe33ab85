/* What the caller asks of a match. */
#pragma once

#include "analysis/progress.h"

struct match_options {
    double absolute; /* elements may also differ by absolute + relative * |b| */
    double relative;
    struct work_done *progress; /* its total grows as the search goes on */
};
