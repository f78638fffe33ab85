/* The stamp that both kinds of checkpoint carry. */
#pragma once

#include "base/error.h"
#include "checkpoint.pb-c.h"

/* Fails unless a checkpoint with that stamp may be read by the format's first version. */
bool check_checkpoint_version(const Tf__Versions *version, const char *path, struct error *error);
