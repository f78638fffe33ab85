#include "formats/tensorflow/checkpoint/version.h"

bool check_checkpoint_version(const Tf__Versions *version, const char *path, struct error *error)
{
    bool barred = version && version->min_consumer > 1;
    for (size_t i = 0; version && i < version->n_bad_consumers; i++)
        barred |= version->bad_consumers[i] == 1;
    return !barred || fail(error, ERROR_UNSUPPORTED,
                           "%s is in a later version of the checkpoint format; update smfs", path);
}
