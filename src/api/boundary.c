#include "api/boundary.h"

static enum smfs_status status_of(enum error_code code)
{
    switch (code) {
    case ERROR_NOT_FOUND:
    case ERROR_AMBIGUOUS:
    case ERROR_WRONG_KIND:
        return SMFS_NOT_FOUND;
    case ERROR_UNSUPPORTED:
    case ERROR_LIMIT:
        return SMFS_UNSUPPORTED;
    case ERROR_LFS_POINTER:
    case ERROR_DAMAGED:
    case ERROR_CHECKSUM:
    case ERROR_MISSING_SHARD:
    case ERROR_SHORT_SHARD:
    case ERROR_PARTITIONS:
        return SMFS_DAMAGED;
    case ERROR_NO_MEMORY:
    case ERROR_NO_DESCRIPTORS:
        return SMFS_NO_RESOURCES;
    default:
        return SMFS_IO;
    }
}

int publish(const struct error *cause, struct smfs_error *error)
{
    _Static_assert(sizeof error->message == sizeof cause->message, "no message is cut");
    if (error) {
        error->status = status_of(cause->code);
        stpcpy(error->message, cause->message);
    }
    return -1;
}

const char *text_of(struct span name, struct arena *scratch, struct error *error)
{
    return name.size ? arena_copy(scratch, name, error) : "";
}
