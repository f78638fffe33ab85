#include "files.h"

#include "check.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct path scratch;

struct path path_in(const char *folder, const char *name)
{
    struct path path;
    int size = snprintf(path.text, sizeof path.text, "%s%s%s", folder, *folder ? "/" : "", name);
    assert_in_range(size, 0, sizeof path.text - 1);
    return path;
}

struct path fixture_path(const char *name)
{
    const char *fixtures = getenv("SMFS_FIXTURES");
    require(fixtures, "set SMFS_FIXTURES to tests/fixtures, as meson test does");
    return path_in(fixtures, name);
}

int scratch_create(void **state)
{
    /* Files are rewritten many thousand times, which a disk would make slow. */
    scratch = path_in(access("/dev/shm", W_OK) == 0 ? "/dev/shm" : P_tmpdir, "smfs-unit-XXXXXX");
    return mkdtemp(scratch.text) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return remove(path);
}

int scratch_remove(void **state)
{
    return nftw(scratch.text, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

struct path scratch_path(const char *name)
{
    return path_in(scratch.text, name);
}

struct buffer file_read(const char *path)
{
    struct buffer content = {0};
    FILE *file = fopen(path, "rb");
    require(file, "cannot open %s: %s", path, strerror(errno));
    char chunk[4096];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, file));)
        buffer_add(&content, chunk, size);
    assert_false(ferror(file) || content.failed);
    fclose(file);
    return content;
}

static void make_parents(const char *path)
{
    struct path parent = path_in("", path);
    for (char *slash = parent.text; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(parent.text, 0777);
    }
}

void file_write(const char *path, struct span content)
{
    make_parents(path);
    FILE *file = fopen(path, "wb");
    require(file, "cannot create %s: %s", path, strerror(errno));
    assert_int_equal(fwrite(content.data, 1, content.size, file), content.size);
    assert_int_equal(fclose(file), 0);
}
