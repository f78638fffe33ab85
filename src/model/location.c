#include "model/location.h"

bool version_fold(uint64_t *hash, struct store *store, const char *path, struct stat *status)
{
    struct error ignored;
    bool exists = path && store_stat(store, path, status, &ignored);
    if (!exists)
        *status = (struct stat){0};
    uint64_t facts[] = {status->st_ino,
                        (uint64_t)status->st_size,
                        (uint64_t)status->st_mtim.tv_sec,
                        (uint64_t)status->st_mtim.tv_nsec,
                        (uint64_t)status->st_ctim.tv_sec,
                        (uint64_t)status->st_ctim.tv_nsec};
    *hash = span_hash((struct span){(const char *)facts, sizeof facts}, *hash);
    return exists;
}
