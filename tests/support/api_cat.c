/* Usage: api-cat tensor|file MODEL PATH
 * Prints a tensor or a file of the tree through the public header, for the tests in Python. */
#include <smfs/smfs.h>

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static bool print(struct smfs_model *model, bool is_tensor, const char *path,
                  struct smfs_error *error)
{
    static char bytes[1 << 16];
    struct smfs_file *file = is_tensor ? NULL : smfs_file_open(model, path, error);
    if (!is_tensor && !file)
        return false;
    for (uint64_t offset = 0;; offset += sizeof bytes) {
        int64_t size = file ? smfs_file_read(file, bytes, sizeof bytes, offset, error)
                            : smfs_read_tensor(model, path, bytes, sizeof bytes, offset, error);
        if (size <= 0)
            return size == 0;
        fwrite(bytes, 1, (size_t)size, stdout);
    }
}

int main(int count, char **arguments)
{
    if (count != 4) {
        fprintf(stderr, "usage: %s tensor|file MODEL PATH\n", arguments[0]);
        return 2;
    }
    struct smfs_error error;
    struct smfs_model *model = smfs_open(arguments[2], NULL, 0, &error);
    bool printed = model && print(model, strcmp(arguments[1], "tensor") == 0, arguments[3], &error);
    smfs_close(model);
    if (!printed)
        fprintf(stderr, "%s\n", error.message);
    return !printed;
}
