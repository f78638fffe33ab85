/* A distributed checkpoint, in a folder as folder.h describes it. Only smtool check opens the
 * copies among its pieces, so that runs too. */
#include "folder.h"
#include "whole_tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    budget_start_input();
    AUTO(folder_remove) struct folder folder = folder_write(span_of_input(data, size));
    fuzz_tree(folder.path, folder.flags & FOLDER_NO_VERIFY ? VERIFY_NEVER : VERIFY_SMALL_FIRST);
    fuzz_check(folder.path);
    return 0;
}
