/* NumPy's strings, which are padded with NULs to one width. Those of UTF-32 are read as UTF-8. */
#pragma once

#include "tensor/tensor_list.h"

struct padded_strings {
    struct region data;
    uint64_t width; /* in bytes */
    bool is_unicode;
    bool big_endian;
    bool is_fortran;
};

/* As store_plainly. */
bool store_padded_strings(struct tensor_list *list, struct tensor *tensor,
                          struct padded_strings strings, struct error *error);
