/* Prints the path, role, dtype and shape of each tensor of a model.
 *
 *     cc list_tensors.c $(pkg-config --cflags --libs smfs) -o list_tensors
 */
#include <smfs/smfs.h>

#include <inttypes.h>
#include <stdio.h>

static int print_tensor(const struct smfs_tensor *tensor, void *out)
{
    fprintf(out, "%s\t%s\t%s\t", tensor->path, tensor->role, tensor->dtype);
    fputs(tensor->rank < 0 ? "unknown" : "[", out);
    for (int axis = 0; axis < tensor->rank; axis++)
        fprintf(out, "%s%" PRId64, axis ? "," : "", tensor->dims[axis]);
    fputs(tensor->rank < 0 ? "\n" : "]\n", out);
    return ferror(out);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: list_tensors MODEL\n", stderr);
        return 2;
    }
    struct smfs_error error;
    struct smfs_model *model = smfs_open(argv[1], NULL, 0, &error);
    int failed = !model || smfs_each_tensor(model, print_tensor, stdout, &error) != 0;
    smfs_close(model);
    if (failed) {
        fprintf(stderr, "list_tensors: %s\n", error.message);
        return 1;
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("list_tensors");
        return 1;
    }
    return 0;
}
