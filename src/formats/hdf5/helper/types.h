/* HDF5's element types, and the strings of datasets and attributes. */
#pragma once

#include "formats/hdf5/helper/parent.h"

#include <hdf5.h>

/* DTYPE_OBJECT for whatever has no counterpart. */
enum dtype_id dtype_of_dataset(hid_t dataset, hid_t type, bool *is_big_endian);

struct strings {
    char *bytes;
    size_t count;
    size_t width; /* of each; 0 if `bytes` holds pointers */
    H5T_str_t padding;
};

/* From a dataset or an attribute of that type. Free them whether or not this succeeds. */
bool strings_load(struct strings *strings, hid_t owner, hid_t type, size_t count);
void strings_free(struct strings *strings);
struct span string_at(const struct strings *strings, size_t index);
