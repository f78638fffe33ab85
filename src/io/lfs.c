#include "io/lfs.h"

#define LONGEST_POINTER 1024

bool starts_as_lfs_pointer(struct span head)
{
    while (head.size && head.data[0] && strchr(" \t\r\n\xEF\xBB\xBF", head.data[0]))
        head = span_from(head, 1);
    return span_starts_with(head, "version https://git-lfs");
}

bool refuse_lfs_pointer(const struct source *source, struct error *error)
{
    char bytes[LONGEST_POINTER];
    return source->size > sizeof bytes ||
           (source_read_step(source, 0, bytes, source->size, error) &&
            (!starts_as_lfs_pointer((struct span){bytes, source->size}) ||
             fail(error, ERROR_LFS_POINTER, "%s is " LFS_POINTER_ADVICE, source->path)));
}
