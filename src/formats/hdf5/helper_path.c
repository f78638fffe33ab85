#include "formats/hdf5/helper_path.h"

#include "formats/hdf5/helper_places.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <unistd.h>

#define HELPER "smfs-hdf5"

/* The directory of the program or the shared library that holds this code. */
static bool find_origin(char origin[static PATH_MAX], bool *is_library)
{
    Dl_info symbol;
    void *object = NULL;
    *is_library = dladdr1((void *)find_origin, &symbol, &object, RTLD_DL_LINKMAP) &&
                  *((struct link_map *)object)->l_name;
    if (*is_library)
        return dlinfo(object, RTLD_DI_ORIGIN, origin) == 0;
    ssize_t size = readlink("/proc/self/exe", origin, PATH_MAX);
    char *slash = size > 0 ? memrchr(origin, '/', (size_t)size) : NULL;
    if (slash)
        *slash = '\0';
    return slash;
}

const char *hdf5_helper_path(struct arena *arena, struct error *error)
{
    const char *given = secure_getenv("SMFS_HDF5_HELPER");
    if (given && *given)
        return given;
    char origin[PATH_MAX];
    bool is_library;
    if (!find_origin(origin, &is_library))
        return HELPER_FOLDER "/" HELPER;
    /* A build tree, Debian's package of the library, and an installation. */
    const char *folders[] = {".", "libsmfs0", is_library ? HELPER_FROM_LIB : HELPER_FROM_BIN};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *path = arena_printf(arena, error, "%s/%s/" HELPER, origin, folders[i]);
        if (!path || access(path, X_OK) == 0)
            return path;
    }
    return HELPER_FOLDER "/" HELPER;
}
