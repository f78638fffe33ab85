/* An Orbax item of plain files: its JSON, its MessagePack, its shards and its frames. */
#include "folder.h"
#include "whole_tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(folder_remove) struct folder folder = folder_write(span_of_input(data, size));
    fuzz_tree(folder.path, folder.flags & FOLDER_NO_VERIFY ? VERIFY_NEVER : VERIFY_SMALL_FIRST);
    fuzz_check(folder.path);
    return 0;
}
