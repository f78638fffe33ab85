/* smfs speaks no network protocol, but can say how to put a mount below it that does. */
#pragma once

#include "base/error.h"

static inline bool is_url(const char *path)
{
    return strstr(path, "://");
}

/* Says which commands open the model at that URL. Returns false. */
bool refuse_url(const char *url, struct error *error);
